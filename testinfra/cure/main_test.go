package cure

import (
	"os"
	"regexp"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

// long skips a test unless all of them were asked for. Those prove gains, and so need a quiet machine.
func long(t *testing.T) {
	if !isLong() {
		t.Skip("see make test-cure")
	}
}

func isLong() bool { return os.Getenv("EETUNE_TEST_FULL") != "" }

type project struct{ *site.Project }

func newProject(t *testing.T, files string, specs ...lab.Spec) project {
	p := site.New(t, specs...)
	p.WriteText(files)
	return project{p}
}

// apply returns eetune's JSON.
func (p project) apply(flags string) gjson.Result {
	p.Helper()
	out, _ := p.Sh(0, "eetune apply --yes --format json "+flags+" -- ansible-playbook site.yml")
	return gjson.Parse(out)
}

// expectCure checks a cure's state, and that its reason matches a pattern.
func (p project) expectCure(applied gjson.Result, backend, state, why string) {
	p.Helper()
	c := applied.Get(`cured.cures.#(backend=="` + backend + `")`)
	if c.Get("state").Str != state || !regexp.MustCompile(why).MatchString(c.Get("why").Str) {
		p.Fatalf("%s should be %s, with %q: %s", backend, state, why, applied.Get("[cured.cures,cured.error,notes]"))
	}
}

// says runs a script, and checks its status and that its output matches a pattern.
func (p project) says(status int, script, pattern string) string {
	p.Helper()
	stdout, stderr := p.Sh(status, script)
	if !regexp.MustCompile("(?s)" + pattern).MatchString(stdout + stderr) {
		p.Fatalf("%s should say %q:\n%s%s", script, pattern, stdout, stderr)
	}
	return stdout + stderr
}

// state sums up every byte of the project.
func (p project) state() string {
	out, _ := p.Sh(0, `find . -printf '%p %y %m %l\n' -type f -exec cksum {} \; | sort`)
	return out
}

func (p project) expectState(want string) {
	p.Helper()
	if got := p.state(); got != want {
		p.Errorf("the project is\n%s, want\n%s", got, want)
	}
}
