package cure

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
)

func TestWhatVersionOneOneStoredStillWorks(t *testing.T) {
	t.Parallel()
	stored, err := os.ReadFile("testdata/v1.1.txtar")
	p := newProject(t, string(stored), lab.Spec{})
	p.Must(err)

	reported, _ := p.Sh(0, "eetune report recording.json --format json")
	for _, part := range []string{"playbook.wall_ms", "playbook.time_ms", "playbook.tasks", "findings.#.cause"} {
		want := gjson.Get(p.Read("recording.json"), part).Value()
		if diff := cmp.Diff(want, gjson.Get(reported, part).Value()); want == nil || diff != "" {
			t.Errorf("%s of the recording (-stored +read):\n%s", part, diff)
		}
	}
	p.says(0, "eetune report plan.json", `site.yml: 8.16 s before, 3.15 s after`)

	// The project's own copy of the plugins talks to this relay.
	p.says(0, whoRuns, "eetune fast connection")
	p.says(0, "eetune status --exit-code", "fast-connection")
	p.Sh(0, "cp ansible.cfg cured.cfg; eetune undo --yes; cmp ansible.cfg ansible.cfg.before; test ! -e .eetune")
	p.Sh(0, "eetune apply --yes --plan plan.json; cmp ansible.cfg cured.cfg")
}
