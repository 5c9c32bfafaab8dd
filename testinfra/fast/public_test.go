package fast

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

// These differ between two fresh targets, or between two runs on one.
const ofTheTarget = `\b10\.\d+\.\d+\.\d+|\d{4}-\d\d-\d\d[ @T][\d:]+|\.\d+\.\*~|/tmp/tmp\w+|'(inode|dev)': \d+`

// systemd's counters, and the facts, are those of a moment. What the roles make of the facts is compared.
var ofTheMoment = []string{"status", "cache_update_time", "ansible_facts", "invocation"}

const listOwnDisk = `cd /run/lab/layers/upper; find etc home root opt usr \( -name __pycache__ -o -name '*~' -o -name .ssh \) -prune -o \
	\( -name lab_host_key -o -name machine-id -o -name 20-lab.conf \) -o -printf '%p %y %m %U:%G %l\n' -type f -exec cksum {} \; | sort`

// TestPublicProjectsGiveTheSameResults compares a first and a second run, and the files that they leave.
func TestPublicProjectsGiveTheSameResults(t *testing.T) {
	long(t)
	projects := site.PublicProjects()
	if len(projects) == 0 {
		t.Skip("DEVSEC, GEERLINGGUY and KUBESPRAY name no project's folder")
	}
	for _, public := range projects {
		t.Run(public.Name, func(t *testing.T) {
			t.Parallel()
			compareRuns(t, runOverSSH(t, public, ""), runOverSSH(t, public, requireFast))
		})
	}
}

// TestAPublicLocalPlayGivesTheSameResults runs Ansible on the target itself: kubespray's script that lists its downloads.
func TestAPublicLocalPlayGivesTheSameResults(t *testing.T) {
	long(t)
	t.Parallel()
	kubespray := os.Getenv("KUBESPRAY")
	if kubespray == "" {
		t.Skip("KUBESPRAY names no project's folder")
	}
	program, _ := exec.LookPath("ansible-playbook") // site.New says so if there is none
	if filepath.Dir(program) == "/usr/bin" {
		t.Skip("the target can be lent only an Ansible that has a folder of its own")
	}
	run := func(eetune string) (r publicRuns) {
		project, spec := newPublicProject(t), site.PublicTarget
		spec.Share = []string{kubespray, project.Bin, project.Dir, filepath.Dir(filepath.Dir(program))}
		spec.Name = "controller"
		target := project.MustStart(t, spec)
		project.Targets = []*lab.Target{target}
		target.MustSh(t, "cp -r "+kubespray+" /opt/project; cp -r "+project.Dir+"/callback_plugins /opt/project")
		for range 2 {
			r.output += target.MustSh(t, fmt.Sprintf(repeatable+
				"cd /opt/project; export LC_ALL=C.UTF-8 HOME=/run/home PATH=%s:%s:$PATH; "+
				"PYTHONDONTWRITEBYTECODE=1 %s contrib/offline/generate_list.sh </dev/null 2>&1", project.Bin, filepath.Dir(program), eetune))
		}
		project.WriteText("-- results.json --\n" +
			target.MustSh(t, "cat /opt/project/results.json; rm /opt/project/results.json"))
		return r.read(project)
	}
	compareRuns(t, run(""), run(requireFast))
}

const requireFast = "EETUNE_FAST=require eetune run --fast -- "

// publicRuns is what a first and a second run have left.
type publicRuns struct {
	outcome
	output string
}

func compareRuns(t *testing.T, plain, fast publicRuns) {
	for name, diff := range map[string]string{
		"results": gocmp.Diff(plain.results, fast.results), "files": gocmp.Diff(plain.files, fast.files),
		"output": gocmp.Diff(outputLines(plain.output), outputLines(fast.output)),
	} {
		if diff != "" {
			t.Errorf("%s (-plain +eetune):\n%s", name, diff)
		}
	}
	t.Logf("%d results, %d lines of output, and %d lines about files",
		len(plain.results), strings.Count(plain.output, "\n"), strings.Count(plain.files, "\n"))
}

func newPublicProject(t *testing.T, specs ...lab.Spec) *site.Project {
	project := site.New(t, specs...)
	callback, err := os.ReadFile("testdata/results.py")
	project.Must(err)
	project.Write(txtar.File{Name: "callback_plugins/results.py", Data: callback})
	return project
}

// repeatable turns off the callback that kubespray has print each task's time.
// It also fixes the order of Python's sets, which filters such as difference pass on to a loop.
const repeatable = "export ANSIBLE_CALLBACKS_ENABLED=results PYTHONHASHSEED=1; "

// runOverSSH has one fork, so that the hosts' results come in one order.
func runOverSSH(t *testing.T, public site.Public, eetune string) (r publicRuns) {
	project := newPublicProject(t, slices.Repeat([]lab.Spec{site.PublicTarget}, public.Hosts)...)
	project.WriteText("-- site.yml --\n" + public.Playbook())
	// The first login with a terminal makes files in /var/log, whose size a role looks at. With pipelining there is none either.
	project.Sh(0, "for host in $(cat hosts); do ssh -tt $host true; done")
	for range 2 {
		stdout, said := project.Sh(0, public.Exports()+repeatable+eetune+"ansible-playbook site.yml --forks 1 "+public.Flags)
		if r.output += stdout; strings.Contains(said, "eetune:") {
			t.Errorf("something fell back:\n%s", said)
		}
	}
	return r.read(project)
}

func (r publicRuns) read(project *site.Project) publicRuns {
	differs := regexp.MustCompile(strings.Join([]string{regexp.QuoteMeta(project.Dir), byNature, ofTheTarget}, "|"))
	r.results, r.output = readResults(project, differs), differs.ReplaceAllString(r.output, "*")
	for _, each := range r.results {
		drop(each["result"], ofTheMoment)
	}
	for _, target := range project.Targets {
		r.files += target.MustSh(project.TB, listOwnDisk)
	}
	return r
}

func drop(value any, keys []string) {
	result, _ := value.(map[string]any)
	for _, key := range keys {
		delete(result, key)
	}
	items, _ := result["results"].([]any)
	for _, item := range items {
		drop(item, keys)
	}
}
