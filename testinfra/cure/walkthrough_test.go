package cure

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheWalkThrough(t *testing.T) {
	page, err := os.ReadFile("../../docs/walkthrough.md")
	p := newProject(t, fewTasks, far)
	p.Must(err)
	p.Sh(0, "git init -q; git config user.name test; git config user.email test@lab.test; git add .; git commit -qm start")
	before := p.Read("ansible.cfg")
	// Nobody is there to answer, and other tests may slow any one run by seconds.
	unattended := strings.NewReplacer("eetune apply", "eetune apply --yes", "eetune undo", "eetune undo --yes", "--exit-code", "--exit-code --min-gain 6s")
	var said string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1) {
		script := unattended.Replace(string(block[1]))
		said += p.says(0, script, "")
		if strings.Contains(script, "--exit-code") {
			p.says(3, "sed -i 's|command: touch|command: sleep 12 #|' site.yml\n"+script, "site.yml:7")
		}
	}
	if !regexp.MustCompile(`(?s)connection.*Kept \(fast-connection\).*site.yml: .* before, .* after.*\+connection_plugins`).MatchString(said) {
		t.Error(said)
	}
	if _, err := os.Stat(p.Dir + "/.eetune"); err == nil || p.Read("ansible.cfg") != before {
		t.Errorf("undo left something:\n%s", said)
	}
}
