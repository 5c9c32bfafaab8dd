// Release writes what is shipped beside the programs, and the packages.
//
//	release reference FILE     the command reference, from the help
//	release share DIR          man pages, completions and the collection, as under /usr/share
//	release wheel DIR LDFLAGS  the wheel for this machine
//	release dist DIR LDFLAGS   binaries, packages, wheels, the collection's tarball and checksums
package main

import (
	"log"
	"os"
)

func main() {
	log.SetFlags(0)
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "reference":
		err = os.WriteFile(args[1], []byte(reference()), 0o644)
	case len(args) == 2 && args[0] == "share":
		err = writeShare(args[1])
	case len(args) == 3 && args[0] == "wheel":
		err = writeOwnWheel(args[1], args[2])
	case len(args) == 3 && args[0] == "dist":
		err = writeDist(args[1], args[2])
	default:
		log.Fatal("usage: release reference FILE | share DIR | wheel DIR LDFLAGS | dist DIR LDFLAGS")
	}
	if err != nil {
		log.Fatal(err)
	}
}
