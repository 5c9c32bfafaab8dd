// Eetune finds why Ansible's setup is slow on each host, fixes it reversibly, and times it again.
package main

import (
	"os"

	"github.com/eetune/eetune/cmd/eetune/internal/cli"
)

func main() { os.Exit(cli.Main()) }
