package inventory

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
)

func TestOldAnsibleIsRefusedByName(t *testing.T) {
	// A stand-in, which prints the first line of 2.9's version and fails at all else.
	program := filepath.Join(t.TempDir(), "ansible")
	if err := os.WriteFile(program, []byte("#!/bin/sh\n[ $1 = --version ] && echo 'ansible 2.9.27'\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	_, err := Source{Ansible: &ansible.Ansible{Program: program}}.Resolve(t.Context(), "all", false)
	if err == nil || !strings.Contains(err.Error(), "this is Ansible 2.9") {
		t.Errorf("got %v", err)
	}
}
