package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
)

// Times come from the stand-in here, as real ones on one machine would be taken in turn.
func TestAFleetInWhichFiveHostsAreBroken(t *testing.T) {
	t.Parallel()
	r, size := newRig(t), 20
	if full() {
		size = 50
	}
	broken := map[int]struct{ setup, status, cause string }{
		0:  {"mkdir /var/lib/eetune; mount -t tmpfs -o ro none /var/lib/eetune", "failed", "eetune"},
		7:  {"rm " + fixedPython, "failed", "cannot be run"},
		9:  {`printf "#!/bin/sh\nexec yes\n" >` + fixedPython, "failed", "too much output"},
		13: {`printf '#!/bin/sh\nkill -KILL -1\n' >` + fixedPython, "failed", "lost|closed"},
		19: {"", "unreachable", "within|timed out|answer"},
	}
	var inventory strings.Builder
	for i := range size {
		spec := r.fixed(fmt.Sprint("web", i), "nofile=8000")
		spec.Setup += broken[i].setup
		if target := r.MustStart(t, spec); i == 19 {
			target.MustSh(t, `kill -STOP "$(cat /run/lab/sshd.pid)"`) // it accepts, and stays silent
		}
		fmt.Fprintln(&inventory, spec.Name)
	}
	r.write("hosts", inventory.String())

	plan := r.eetune(2, "check", "-i", "hosts", "--nofile", "1024", "--no-trials", "--limit",
		"web?,web10,web11,web12,!web0,!web7")
	if strings.Count(plan, "\n") > 45 || strings.Count(plan, "+lab soft") != 1 {
		t.Errorf("identical changes are not grouped:\n%s", plan)
	}
	out := r.eetune(2, "apply", "-i", "hosts", "--nofile", "1024", "--backend", "pam-limits", "--yes", "--format", "json")
	for i, host := range gjson.Get(out, "hosts").Array() {
		want, isBroken := broken[i]
		if !isBroken {
			want.status = "tuned"
		}
		if host.Get("status").String() != want.status || !regexp.MustCompile(want.cause).MatchString(host.Get("error").String()) {
			t.Errorf("web%d is %s: %s", i, host.Get("status"), host.Get("error"))
		}
	}
	if tuned := gjson.Get(out, `hosts.#(status=="tuned")#|#`).Int(); tuned != int64(size-len(broken)) {
		t.Errorf("%d hosts are tuned", tuned)
	}
}

func TestHealthyHostNeverGetsAFinding(t *testing.T) {
	r := newRig(t)
	r.MustStart(t, lab.Spec{Name: "web"})
	runs := 6
	if full() {
		runs = 20
	}
	for run := range runs {
		if run == 2 {
			t.Parallel() // the other runs are on a busy machine
		}
		out := r.eetune(0, "check", "-i", "web,", "-b", "-e", "ansible_python_interpreter=/usr/bin/python3", "--format", "json")
		if gjson.Get(out, "hosts.0.status").String() != "ok" || gjson.Get(out, "findings.#").Int() != 0 {
			t.Errorf("run %d: %s", run, gjson.Get(out, "[hosts.0.findings,findings]"))
		}
	}
}

// AWX's job slicing gives each job every Nth host.
func TestSlicesMergeIntoOneReport(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, name := range []string{"a", "b", "c"} {
		r.MustStart(t, r.fixed(name, "nofile=1024"))
	}
	r.write("hosts", "a\nb\nc\n")
	for name, slice := range map[string]string{"1": "a\nc\n", "2": "b\n"} {
		r.write(name, slice)
		r.write(name+".json", r.eetune(0, "check", "-i", "hosts", "--limit", "@"+name, "--format", "json"))
	}
	merged := r.eetune(0, "report", "1.json", "2.json", "--format", "json")
	if got := gjson.Get(merged, `hosts.#(status=="ok")#|#`).Int(); got != 3 {
		t.Errorf("merged:\n%s", merged)
	}
}
