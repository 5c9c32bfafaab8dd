package fast

import (
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/eetune/eetune/testinfra/lab"
)

// TestResultsAreThoseOfSSHOnDebianTesting takes the plays that need nothing of a light target to sudo-rs, uutils and the newest Python.
func TestResultsAreThoseOfSSHOnDebianTesting(t *testing.T) {
	long(t)
	if coreMinor(t) < 20 {
		t.Skip("older releases of Ansible do not support this Python")
	}
	for _, name := range []string{
		"async", "become_users", "changed_host", "copy_options", "endings", "environment", "everyday", "installs", "login_ends",
		"login_state", "narrow_sudoers", "odd_modules", "trouble", "unseen",
	} {
		t.Run(name, func(t *testing.T) {
			archive, err := txtar.ParseFile("testdata/plays/" + name + ".txtar")
			if err != nil {
				t.Fatal(err)
			}
			t.Parallel()
			play{archive, lab.Spec{Systemd: true, Testing: true}}.compare(t)
		})
	}
}
