package install

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

// whoRuns shows the command that sudo has run, which tells the fast connection from plain ssh.
const whoRuns = `-- site.yml --
- hosts: all
  become: true
  gather_facts: false
  tasks:
    - {shell: echo $SUDO_COMMAND, register: who, changed_when: false}
    - debug: {msg: "{{ inventory_hostname }} ran over {{ 'eetune' if 'eetune fast connection' in who.stdout else 'ssh' }}"}
`

type project struct{ *site.Project }

func newProject(t *testing.T, hosts int) project {
	if os.Getenv("EETUNE_TEST_FULL") == "" {
		t.Skip("see make test-install")
	}
	t.Parallel()
	p := site.New(t, make([]lab.Spec, hosts)...)
	p.WriteText(whoRuns)
	return project{p}
}

// tool returns the path of a program that testinfra/setup.sh installs.
func (p project) tool(folder, name string) string {
	path := filepath.Join(os.Getenv("EETUNE_TOOLS"), folder, "bin", name)
	lab.Need(p.TB, path)
	return path
}

// says runs a script that must succeed, and checks that its output matches a pattern.
func (p project) says(script, pattern string) string {
	p.Helper()
	stdout, stderr := p.Sh(0, script)
	if !regexp.MustCompile("(?s)" + pattern).MatchString(stdout + stderr) {
		p.Fatalf("%s should say %q:\n%s%s", script, pattern, stdout, stderr)
	}
	return stdout + stderr
}
