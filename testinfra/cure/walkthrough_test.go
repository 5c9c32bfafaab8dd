package cure

import (
	"fmt"
	"os"
	"path/filepath"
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
	recordings, err := filepath.Abs("../../cmd/eetune/internal/cli/testdata/recordings")
	p.Must(err)
	// Nobody is there to answer.
	unattended := strings.NewReplacer("eetune apply", "eetune apply --yes", "eetune undo", "eetune undo --yes")
	var said string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1) {
		script := unattended.Replace(string(block[1]))
		script, gate, isGate := strings.Cut(script, "eetune report")
		if said += p.says(0, script, ""); isGate {
			// Other tests may slow any one run by seconds, so the gate is given fixed recordings under the same names.
			judge := "cp " + recordings + "/good.json good.json; cp " + recordings + "/%s.json now.json; eetune report" + gate
			p.Sh(0, "eetune report good.json now.json")
			p.says(0, fmt.Sprintf(judge, "again"), "Nothing is slower")
			p.says(3, fmt.Sprintf(judge, "slower"), "migrate")
			p.says(2, fmt.Sprintf(judge, "failed"), "cannot be judged")
		}
	}
	if !regexp.MustCompile(`(?s)connection.*Kept \(fast-connection\).*site.yml: .* before, .* after.*\+connection_plugins`).MatchString(said) {
		t.Error(said)
	}
	if _, err := os.Stat(p.Dir + "/.eetune"); err == nil || p.Read("ansible.cfg") != before {
		t.Errorf("undo left something:\n%s", said)
	}
}
