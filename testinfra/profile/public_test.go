package profile

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

// settled returns a public project whose hosts it has already set up, and the start of a script that runs it.
func settled(tb testing.TB, public site.Public) (p *project, exports string) {
	p = &project{site.New(tb, slices.Repeat([]lab.Spec{site.PublicTarget}, public.Hosts)...)}
	p.Write(txtar.File{Name: "site.yml", Data: []byte(public.Playbook())})
	exports = public.Exports() + "export ANSIBLE_PIPELINING=1; "
	p.Sh(0, exports+"eetune run --fast -- ansible-playbook site.yml "+public.Flags)
	return p, exports
}

func TestPublicProjectsHaveTheirControllerTimeNamed(t *testing.T) {
	projects := site.PublicProjects()
	if !full() || len(projects) == 0 {
		t.Skip("part of make test-profile, if DEVSEC, GEERLINGGUY or KUBESPRAY names a project's folder")
	}
	for _, public := range projects {
		t.Run(public.Name, func(t *testing.T) {
			p, exports := settled(t, public)
			for _, flags := range []string{"", "--fast"} {
				_, said := p.Sh(0, exports+"eetune profile -v --out recording.json "+flags+
					" -- ansible-playbook site.yml "+public.Flags)
				recording, named := gjson.Get(p.Read("recording.json"), "playbook"), 0.0
				for _, share := range recording.Get(`controller_time.#(kind!="controller")#|#(kind!="action")#.ms`).Array() {
					named += share.Float()
				}
				named /= recording.Get("time_ms.controller").Float()
				if t.Logf("%q: %.0f%% is named", flags, 100*named); named < 0.8 {
					t.Error(said)
				}
			}
		})
	}
}

func TestWhatFastAloneSavesIsPredicted(t *testing.T) {
	if !full() {
		t.Skip("it compares times; see make test-profile")
	}
	for name, write := range map[string]func(*project){
		"modules": func(p *project) { p.Must(os.CopyFS(p.Dir, site.Playbook())) },
		"the controller": func(p *project) {
			tasks := "    - {ping: , when: ansible_facts.os_family == 'none'}\n    - set_fact: {a: " +
				"\"{{ 1 + b | default(1) }}\"}\n"
			p.WriteText("-- site.yml --\n- hosts: all\n  tasks:\n" + strings.Repeat(tasks, 75))
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "", "")
			write(p)
			p.profile("--fast") // so that both sides find the work done
			plain, said := p.profile("")
			fast, _ := p.profile("--fast")
			predicted, saved := plain.Get("fast_saving_ms").Float(), plain.Get("playbook.wall_ms").Float()-fast.Get("playbook.wall_ms").Float()
			if t.Logf("predicted %.0f ms, saved %.0f ms", predicted, saved); saved < 0.75*predicted || saved > 1.25*predicted {
				t.Errorf("the saving is not within a quarter of the prediction\n%s", said)
			}
		})
	}
}

// BenchmarkRecordingPublicProjects reports the CPU time of a recorded Ansible beside a plain one's, and eetune's own on
// top of that.
func BenchmarkRecordingPublicProjects(b *testing.B) {
	for _, public := range site.PublicProjects() {
		p, exports := settled(b, public)
		p.WriteText("-- timed --\n#!/bin/bash\nTIMEFORMAT='[%U,%S]'; { time ansible-playbook site.yml " + public.Flags +
			" &>/dev/null; } 2>cpu\n")
		cpu := func(command string) (ansible, all float64) {
			cmd := p.Script(exports + "exec " + command + " ./timed")
			p.Must(cmd.Run())
			times := gjson.Parse(p.Read("cpu"))
			return times.Get("0").Float() + times.Get("1").Float(),
				(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
		}
		for _, mode := range [][3]string{{"plain", "", "eetune profile --"},
			{"fast", "eetune run --fast --", "eetune profile --fast --"}} {
			b.Run(public.Name+"/"+mode[0], func(b *testing.B) {
				var plain, recorded, around float64
				for b.Loop() {
					without, _ := cpu(mode[1])
					with, all := cpu(mode[2])
					plain, recorded, around = plain+without, recorded+with, around+all-with
				}
				b.ReportMetric(plain/float64(b.N), "plain-cpu-s")
				b.ReportMetric(recorded/plain, "recorded/plain")
				b.ReportMetric(around/float64(b.N), "eetune-cpu-s")
			})
		}
	}
}
