// Eetune finds why an Ansible playbook or a host is slow, and keeps the cures that prove faster.
package main

import (
	"os"

	"github.com/eetune/eetune/cmd/eetune/internal/cli"
)

func main() { os.Exit(cli.Main()) }
