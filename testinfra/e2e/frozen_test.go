package e2e

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

var freeze = flag.Bool("freeze", false, "write the fixtures that testdata/v1 lacks; never replace one that was released")

// TestVersion1RecordsStillUndo puts on a target what version 1 left there, and in the project, and undoes it.
func TestVersion1RecordsStillUndo(t *testing.T) {
	for _, backend := range []string{"pam-limits", "wrapper", "hosts-file", "login-conf", "module-rlimit"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			s := stage(t, backend)
			fixture, err := filepath.Abs("testdata/v1/" + backend)
			s.must(err)
			if _, err := os.Stat(fixture); err != nil && *freeze {
				s.freeze(fixture)
			}
			copyTree := func(from, to string) {
				if _, err := os.Stat(from); err == nil {
					s.must(exec.Command("cp", "-r", from+"/.", to).Run())
				}
			}
			copyTree(fixture+"/project", s.project)
			if backend != "module-rlimit" {
				s.must(exec.Command("sh", "-c", `cd "$0" && for top in *; do cp -r "$top/." "$1/$top"; done`, fixture+"/target",
					s.target.Path("/")).Run())
			}
			if backend == "login-conf" {
				s.target.MustSh(t, `cd /var/db/eetune/changes/*/ && sh 3.set "$(cat 3.after)"`)
			}

			status := s.eetune(0, "status", "-i", "hosts", "--exit-code", "--format", "json")
			if gjson.Get(status, "hosts.0.[status,changes.#,changes.0.backend,changes.0.reason]").String() != `["tuned",1,"`+
				backend+`","frozen"]` {
				t.Fatal(status)
			}
			s.eetune(0, s.undo...)
			if _, err := os.Stat(s.project + "/.eetune/settings.json"); err == nil || !slices.Equal(s.files(), s.old) {
				t.Error("undo did not restore the host and the project")
			}
		})
	}
}

func (s *stagedHost) freeze(fixture string) {
	s.write("plan.json", "")
	s.eetune(0, append([]string{"check", "--out", "plan.json"},
		slices.DeleteFunc(slices.Clone(s.apply[1:]), func(arg string) bool { return arg == "--yes" })...)...)
	out := s.eetune(0, "apply", "--plan", "plan.json", "--yes", "--reason", "frozen", "--format", "json")
	s.write("run.json", out)
	paths := []string{"var/lib/eetune/changes", "var/db/eetune/changes"}
	for path := range gjson.Get(out, "hosts.0.findings.0.fix.prior_hashes").Map() {
		paths = append(paths, strings.TrimPrefix(path, "/"))
	}
	s.must(exec.Command("sh", append([]string{"-ec", `to=$0 project=$1 root=$2; shift 2
mkdir -p "$to/project" "$to/target"; cp -r "$project/." "$to/project"; cd "$root"
for path; do if [ -e "$path" ]; then cp -r --parents "$path" "$to/target"; fi; done`, fixture, s.project, s.target.Path("/")}, paths...)...).Run())
	s.Fatalf("wrote %s; run the test again", fixture)
}

func TestVersion1FilesStillOpen(t *testing.T) {
	t.Parallel()
	s := stage(t, "pam-limits")
	v1, err := filepath.Abs("testdata/v1")
	s.must(err)
	runs, _ := filepath.Glob(v1 + "/*/project/run.json")
	for _, run := range runs {
		saved, _ := os.ReadFile(run)
		const whole = "hosts|@ugly"
		if now := s.eetune(0, "report", run, "--format",
			"json"); !containsJSON(gjson.Get(now, whole), gjson.GetBytes(saved, whole)) {
			t.Errorf("%s lost something:\n%s", run, now)
		}
	}
	if len(runs) == 0 {
		t.Fatal("no saved runs")
	}
	s.eetune(0, "plugins", "--config", v1+"/eetune.yaml")

	// The plan was made on another machine, so it is given this one's fingerprint.
	plan := gjson.Parse(testdata(t, "v1/pam-limits/project/plan.json"))
	s.write("plan.json", strings.Replace(plan.Raw, plan.Get("hosts.0.fingerprint").String(),
		gjson.Get(s.eetune(0, "facts", "-i", "hosts", "--format", "json"), "hosts.0.fingerprint").String(), 1))
	if out := s.eetune(0, "apply", "--plan", "plan.json", "--yes"); !strings.Contains(out, "1 tuned") {
		t.Error(out)
	}
}

// containsJSON reports whether now has every value of saved.
func containsJSON(now, saved gjson.Result) bool {
	if !saved.IsObject() && !saved.IsArray() {
		return now.String() == saved.String() || now.Type == gjson.Number && now.Float() == saved.Float()
	}
	same := true
	saved.ForEach(func(key, value gjson.Result) bool {
		same = containsJSON(now.Get(gjson.Escape(key.String())), value)
		return same
	})
	return same
}
