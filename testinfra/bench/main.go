// Bench measures eetune beside Ansible on lab targets, interleaved in one run,
// and prints each ratio beside its target. It needs root.
//
// Usage: bench EETUNE [NAME...]
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/eetune/eetune/testinfra/lab"
)

var benchmarks = []struct {
	name string
	run  func(*bench)
}{
	{"playbook", playbook}, {"playbook-far", playbookFar}, {"playbook-first", playbookFirst},
	{"playbook-role", playbookRole}, {"playbook25", playbook25},
	{"projects", projects}, {"projects-far", projectsFar}, {"projects10", projectsTen}, {"projects10-far", projectsTenFar},
	{"controller", controller},
	{"relay500", relay500}, {"resident", resident}, {"copy", largeCopy},
	{"settled", settled}, {"cures", cures}, {"fleet50", fleet50}, {"fleet250", fleet250},
	{"fleet2500", fleet2500}, {"guest", guest},
}

func main() {
	log.SetFlags(0)
	must(lab.Enter())
	if len(os.Args) < 2 {
		log.Fatal("usage: bench EETUNE [NAME...]")
	}
	eetune, err := filepath.Abs(os.Args[1])
	must(err)
	must(os.Setenv("PATH", filepath.Dir(eetune)+":"+os.Getenv("PATH")))
	for _, each := range benchmarks {
		if names := os.Args[2:]; len(names) > 0 && !slices.Contains(names, each.name) {
			continue
		}
		fmt.Printf("\n== %s\n", each.name)
		dir, err := os.MkdirTemp("", "bench")
		must(err)
		l, err := lab.New(dir)
		must(err)
		each.run(&bench{Lab: l})
		l.Close()
		os.RemoveAll(dir)
	}
}

// must ends the program, and with it the lab's namespaces.
func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
