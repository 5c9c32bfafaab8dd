package fast

import (
	"os"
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
const ofTheTarget = `\b10\.\d+\.\d+\.\d+|\d{4}-\d\d-\d\d[ @T][\d:]+|\.\d+\.\*~|/tmp/tmp\w+`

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
			plain, fast := runTwice(t, public, ""), runTwice(t, public, "EETUNE_FAST=require eetune run --fast -- ")
			if diff := gocmp.Diff(plain.results, fast.results); diff != "" {
				t.Errorf("results (-ssh +eetune):\n%s", diff)
			}
			if diff := gocmp.Diff(plain.files, fast.files); diff != "" {
				t.Errorf("files (-ssh +eetune):\n%s", diff)
			}
			t.Logf("%d results, and %d lines about files", len(plain.results), strings.Count(plain.files, "\n"))
		})
	}
}

func runTwice(t *testing.T, public site.Public, eetune string) (o outcome) {
	project := site.New(t, slices.Repeat([]lab.Spec{site.PublicTarget}, public.Hosts)...)
	callback, err := os.ReadFile("testdata/results.py")
	project.Must(err)
	project.Write(txtar.File{Name: "callback_plugins/results.py", Data: callback}, txtar.File{Name: "site.yml", Data: []byte(public.Playbook())})
	for range 2 {
		if _, said := project.Sh(0, public.Exports()+eetune+"ansible-playbook site.yml "+public.Flags); strings.Contains(said, "eetune:") {
			t.Errorf("something fell back:\n%s", said)
		}
	}
	differs := regexp.MustCompile(strings.Join([]string{regexp.QuoteMeta(project.Dir), byNature, ofTheTarget}, "|"))
	o.results = readResults(project, differs)
	for _, each := range o.results {
		drop(each["result"], ofTheMoment)
	}
	for _, target := range project.Targets {
		o.files += target.MustSh(t, listOwnDisk)
	}
	return o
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
