package fast

import (
	"bytes"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/eetune/eetune/testinfra/lab"
)

// TestResultsAreThoseOfSSHOnDebianTesting takes the plays that need nothing of a light target
// to sudo-rs, uutils and the newest Python.
func TestResultsAreThoseOfSSHOnDebianTesting(t *testing.T) {
	long(t)
	if coreMinor(t) < 20 {
		t.Skip("older releases of Ansible do not support this Python")
	}
	for _, name := range []string{
		"async", "become_users", "changed_host", "copy_options", "endings", "environment", "everyday", "installs", "login_ends",
		"login_state", "odd_modules", "passwords", "trouble", "unseen",
	} {
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile("testdata/plays/" + name + ".txtar")
			if err != nil {
				t.Fatal(err)
			}
			if name == "passwords" && coreMinor(t) < 22 {
				t.Skip("over plain ssh, this release of Ansible does not know sudo-rs's prompt")
			}
			t.Parallel()
			archive := txtar.Parse(bytes.ReplaceAll(text, []byte(`Defaults requiretty\n`), nil)) // sudo-rs has no such setting
			play{archive, lab.Spec{Systemd: true, Testing: true}}.compare(t)
		})
	}
}
