package profile

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/site"
)

var record = flag.Bool("record", false, "only write each project's recording, for the tests of plugins/builtin")

// keepRecording records a second run, which finds the work done and ssh logged in.
func (p *project) keepRecording(name string) {
	p.Sh(0, "ansible-playbook site.yml")
	recording, _ := p.profile("")
	text := strings.ReplaceAll(recording.Get("playbook|@ugly").Raw, `{"play":`, "\n"+`{"play":`) + "\n" // a line for each task
	p.Must(os.WriteFile("../../plugins/builtin/testdata/"+name+".json", []byte(text), 0o644))
}

// TestPlantedCauses runs each project of testdata/causes. Its comment has these lines:
//
//	hosts N           how many targets it has, if not one
//	before SCRIPT     run in the project first
//	want CAUSE WHERE  a finding that must come before all others
//	cure SCRIPT       takes the advice
//	between SCRIPT    run between the two runs with the cure
//	quick             it is cheap enough for every run of the tests
//
// The long form also cures it, and holds the saving against the prediction.
func TestPlantedCauses(t *testing.T) {
	files, _ := filepath.Glob("testdata/causes/*.txtar")
	if len(files) == 0 {
		t.Fatal("no projects")
	}
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		if err != nil {
			t.Fatal(err)
		}
		lines := map[string][]string{"hosts": {"1"}}
		for line := range strings.Lines(string(archive.Comment)) {
			word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
			lines[word] = append(lines[word], rest)
		}
		name := strings.TrimSuffix(filepath.Base(file), ".txtar")
		t.Run(name, func(t *testing.T) {
			if lines["quick"] == nil && !full() && !*record {
				t.Skip("part of make test-profile; plugins/builtin checks its recording")
			}
			if !full() && !*record {
				t.Parallel()
			}
			hosts, _ := strconv.Atoi(lines["hosts"][len(lines["hosts"])-1])
			p := newProject(t, make([]string, hosts)...)
			p.Write(archive.Files...)
			p.Sh(0, strings.Join(lines["before"], "\n"))
			if *record {
				p.keepRecording(name)
				return
			}
			p.expectCauses(lines["want"], strings.Join(lines["cure"], "\n"), strings.Join(lines["between"], "\n"))
		})
	}
}

func (p *project) expectCauses(want []string, cure, between string) {
	if full() {
		p.Sh(0, "ansible-playbook site.yml") // so that both sides find the work done, and ssh logged in
	}
	recording, said := p.profile("")
	var found []string
	var predicted float64
	for _, f := range recording.Get("findings").Array() {
		// On a busy machine any other cause can be dwarfed by this one.
		cause := f.Get("cause").String()
		if len(found) < len(want) && cause != "no-known-cure" &&
			(full() || !strings.HasSuffix(cause, "-overhead") || want[0] == cause) {
			found, predicted = append(found, strings.TrimSpace(f.Get("cause").String()+" "+
				f.Get("where").String())), predicted+f.Get("cost_ms").Float()
		}
	}
	if os.Getenv("EETUNE_TEST_SHOW") != "" {
		p.Log(said)
	}
	if !slices.Equal(slices.Sorted(slices.Values(found)), slices.Sorted(slices.Values(want))) {
		p.Fatalf("the first findings are %q, want %q\n%s", found, want, said)
	}
	if !full() || cure == "" {
		return
	}
	before := recording.Get("playbook.wall_ms").Float()
	p.Sh(0, cure)
	first := p.wall()
	p.Sh(0, between)
	after := min(first, p.wall()) // the first may have to make the cure's changes
	p.Logf("predicted %.0f ms, saved %.0f ms of %.0f: %+.0f%%", predicted, before-after, before, 100*((before-after)/predicted-1))
	if saved := before - after; saved < 0.75*predicted || saved > 1.25*predicted {
		p.Errorf("the saving is not within a quarter of the prediction\n%s", said)
	}
}

func (p *project) wall() float64 {
	recording, _ := p.profile("")
	return recording.Get("playbook.wall_ms").Float()
}

const tidy = `-- site.yml --
- hosts: all
  become: true
  tasks:
    - file: {path: /opt/app, state: directory, mode: '0755'}
    - copy: {content: one, dest: /opt/app/one, mode: '0644'}
    - lineinfile: {path: /opt/app/lines, line: "{{ ansible_facts.hostname }}", create: true, mode: '0644'}
    - {command: id, changed_when: false}
    - {command: /bin/false, when: ansible_facts.os_family == 'RedHat'}
`

func TestATidyPlaybookHasOnlyItsOverhead(t *testing.T) {
	runs := 20
	if !full() {
		t.Parallel()
		runs = 1
	}
	p := newProject(t, "", "")
	p.WriteText(tidy)
	if *record {
		p.keepRecording("tidy")
	}
	for run := range runs {
		recording, said := p.profile("")
		causes := recording.Get(`findings.#(cause!="no-known-cure")#|#(cause!="controller-overhead")#.cause`).Raw
		if causes != `["task-overhead"]` {
			t.Errorf("run %d:\n%s", run, said)
		}
	}
}

func TestASlowHostIsCheckedAndPricedInThePlaybooksTime(t *testing.T) {
	if !full() {
		t.Parallel()
	}
	p := newProject(t, "", "", "echo 'sleep 1.5' >/home/lab/.bashrc")
	p.WriteText("-- site.yml --\n- hosts: all\n  gather_facts: false\n  tasks: [ping: , ping: , ping: , ping: ]\n")
	recording, said := p.profile("--check-hosts")
	for _, cause := range []string{"straggler", "slow-login"} {
		f := recording.Get(`findings.#(cause=="` + cause + `")`)
		if cost := f.Get("cost_ms").Float(); f.Get("hosts").Raw != `["web3"]` || cost < 3000 || cost > 9000 {
			t.Errorf("%s should cost web3 four times 1.5 s:\n%s", cause, said)
		}
	}
}

// TestRealPlaybooksAreExplained relies on profile's check that under a tenth is unexplained.
func TestRealPlaybooksAreExplained(t *testing.T) {
	if !full() {
		t.Skip("it takes a minute; see make test-profile")
	}
	t.Run("a site with 41 tasks", func(t *testing.T) {
		p := newProject(t, "", "")
		p.Must(os.CopyFS(p.Dir, site.Playbook()))
		recording, said := p.profile("-v")
		t.Log(recording.Get("playbook.time_ms"), said)
	})
	t.Run("a role from Debian's ansible package", func(t *testing.T) {
		const prepare = "useradd --user-group sensu; mkdir /etc/sensu"
		p := newProject(t, prepare, prepare)
		p.Must(os.CopyFS(p.Dir, site.Role()))
		recording, said := p.profile("-v")
		if recording.Get(`playbook.tasks.#(role!="")#|#`).Int() < 5 {
			t.Errorf("few of the role's tasks ran:\n%s", said)
		}
		t.Log(recording.Get("playbook.time_ms"), said)
	})
}

// BenchmarkRecording reports the wall time of a recorded run, eetune's own start and explanation included, beside a plain one.
func BenchmarkRecording(b *testing.B) {
	p := newProject(b, "", "")
	p.Must(os.CopyFS(p.Dir, site.Playbook()))
	p.Sh(0, "ansible-playbook site.yml")
	var plain, recorded, inside time.Duration
	timed := func(total *time.Duration, script string) {
		began := time.Now()
		p.Sh(0, script)
		*total += time.Since(began)
	}
	for b.Loop() {
		timed(&plain, "ansible-playbook site.yml")
		timed(&recorded, "eetune profile --out recording.json -- ansible-playbook site.yml")
		inside += time.Duration(gjson.Get(p.Read("recording.json"), "playbook.wall_ms").Float() * 1e6)
	}
	b.ReportMetric(plain.Seconds()/float64(b.N), "plain-s")
	b.ReportMetric(float64(recorded)/float64(plain), "whole/plain")
	b.ReportMetric(float64(inside)/float64(plain), "playbook/plain")
}
