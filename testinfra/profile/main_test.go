package profile

import (
	"os"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

// full reports whether the long form of a test was asked for. That compares times, and so needs a quiet machine.
func full() bool { return os.Getenv("EETUNE_TEST_FULL") != "" }

type project struct{ *site.Project }

const config = site.Config

// newProject starts a target web1, web2 and so on for each set-up script.
func newProject(tb testing.TB, setups ...string) *project {
	var specs []lab.Spec
	for _, setup := range setups {
		specs = append(specs, lab.Spec{Setup: setup})
	}
	p := site.New(tb, specs...)
	p.WriteText("-- ansible.cfg --\n" + config + "pipelining = true\n")
	return &project{p}
}

// profile records site.yml, and returns the recording and what eetune said.
func (p *project) profile(flags string) (gjson.Result, string) {
	p.Helper()
	_, said := p.Sh(0, "eetune profile --out recording.json "+flags+" -- ansible-playbook site.yml")
	recording := gjson.Parse(p.Read("recording.json"))
	var sum float64
	for _, part := range recording.Get("playbook.time_ms").Map() {
		sum += part.Float()
	}
	wall := recording.Get("playbook.wall_ms").Float()
	if unexplained := recording.Get("playbook.time_ms.unexplained").Float(); sum < wall-1 || sum > wall+1 ||
		unexplained > wall/10 {
		p.Errorf("of %.0f ms, %s", wall, recording.Get("playbook.time_ms"))
	}
	return recording, said
}
