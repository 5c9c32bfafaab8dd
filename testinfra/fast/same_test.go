package fast

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

// TestResultsAreThoseOfSSH runs each play on two fresh sets of hosts, once over plain ssh and once
// over the fast connection. The tasks' results, and the files in /opt and the homes, must agree.
//
// A play is a project in a txtar file. These of its files are for the test:
//
//	setup.sh     prepares each target
//	before.sh    prepares the controller
//	fallbacks    has a pattern for each reason that eetune must give; it may give no other
//	differs      has a pattern for each text that differs by nature
//
// In the archive's comment, "[short]" puts it into every test run. "[collections]", "[two hosts]", "[python2.7]" and
// "[core 2.19]" say what it needs. Unless it has "[never fast]", the run fails if no task has used the fast connection.
func TestResultsAreThoseOfSSH(t *testing.T) {
	names, _ := filepath.Glob("testdata/plays/*.txtar")
	for _, name := range names {
		t.Run(strings.TrimSuffix(filepath.Base(name), ".txtar"), func(t *testing.T) {
			archive, err := txtar.ParseFile(name)
			if err != nil {
				t.Fatal(err)
			}
			p := play{Archive: archive}
			if !p.has("[short]") {
				long(t)
			}
			if p.has("[python2.7]") && coreMinor(t) > 16 || p.has("[core 2.19]") && coreMinor(t) < 19 {
				t.Skip("it needs another release of Ansible")
			}
			t.Parallel()
			p.compare(t)
		})
	}
}

type play struct {
	*txtar.Archive
	target lab.Spec
}

func (p play) compare(t *testing.T) {
	command := "eetune run --fast --format json -- ansible-playbook site.yml"
	if !p.has("[never fast]") {
		command = "EETUNE_FAST=require " + command
	}
	plain, fast := p.run(t, "EETUNE_FAST=require ansible-playbook site.yml"), p.run(t, command)
	if diff := gocmp.Diff(plain.results, fast.results); diff != "" {
		t.Errorf("results (-ssh +eetune):\n%s", diff)
	}
	if diff := gocmp.Diff(plain.files, fast.files); diff != "" {
		t.Errorf("files (-ssh +eetune):\n%s", diff)
	}
	p.checkFallbacks(t, fast.fallbacks)
}

func (p play) has(tag string) bool { return strings.Contains(string(p.Comment), tag) }

func (p play) file(name string) string {
	if i := slices.IndexFunc(p.Files, func(f txtar.File) bool { return f.Name == name }); i >= 0 {
		return string(p.Files[i].Data)
	}
	return ""
}

func (p play) patterns(name string) []string {
	return strings.FieldsFunc(p.file(name), func(r rune) bool { return r == '\n' })
}

type outcome struct {
	results   []map[string]any
	files     string
	fallbacks []gjson.Result
}

// An async job, or a task that has timed out, first gets the time to clean up. One that is killed leaves its payload.
const listFiles = `for _ in $(seq 300); do pgrep python >/dev/null || break; sleep 0.1; done
find /opt /home /root /tmp -mindepth 1 \( -name .ssh -o -name .cache -o -name .pyenv -o -name .ansible_async -o -name 'systemd-*' \
	-o -name 'ansible_*_payload_*' -o -path '/tmp/ssh-*' \) -prune -o \
	-type d \( -name .ansible -o -path '*/.ansible/tmp' \) -o -printf '%p %y %m %u:%g %l\n' -type f -exec cksum {} \; | sort`

func (p play) run(t *testing.T, command string) (o outcome) {
	p.target.Setup = "mount -t tmpfs -o mode=755 opt /opt\n" + p.file("setup.sh")
	specs := []lab.Spec{p.target}
	if p.has("[two hosts]") {
		specs = append(specs, specs[0])
	}
	project := site.New(t, specs...)
	callback, err := os.ReadFile("testdata/results.py")
	project.Must(err)
	project.Write(append(slices.Clone(p.Files), txtar.File{Name: "callback_plugins/results.py", Data: callback})...)
	if p.has("[python2.7]") {
		command += " -e ansible_python_interpreter=" + lab.NeedPython27(t)
	}
	if p.has("[collections]") {
		project.WriteText("-- ansible.cfg --\n" + site.Config + site.DebianCollections)
	}
	project.Sh(0, p.file("before.sh"))
	_, said := project.Sh(0, command)
	if i := strings.Index(said, "{\n  \"fallbacks\""); i >= 0 {
		o.fallbacks = gjson.Get(said[i:], "fallbacks.#.reason").Array()
	}

	differs := regexp.MustCompile(strings.Join(append(p.patterns("differs"), regexp.QuoteMeta(project.Dir), byNature), "|"))
	o.results = readResults(project, differs)
	for _, target := range project.Targets {
		o.files += differs.ReplaceAllString(target.MustSh(t, listFiles), "*")
	}
	return o
}

func readResults(project *site.Project, differs *regexp.Regexp) (results []map[string]any) {
	for line := range strings.Lines(project.Read("results.json")) {
		var result map[string]any
		project.Must(json.Unmarshal([]byte(line), &result))
		results = append(results, even(result, differs).(map[string]any))
	}
	slices.SortStableFunc(results, func(a, b map[string]any) int { return cmp.Compare(a["host"].(string), b["host"].(string)) })
	return results
}

// These differ between any two runs over plain ssh.
const byNature = `ansible-(tmp|local|moduletmp)-[\w.-]+(/tmp\w+|/\.?source[\w.]*)?|127\.10\.\d+\.\d+|j?\d{6,}\.\d+|BECOME-SUCCESS-\w+|/tmp/lab\w+|Paused for [\d.]+`

var changingKeys = []string{"start", "stop", "end", "delta", "atime", "ctime", "mtime", "inode", "dev", "version",
	"elapsed", "child_pid", "_original_basename"}

func even(value any, differs *regexp.Regexp) any {
	switch v := value.(type) {
	case string:
		return differs.ReplaceAllString(v, "*")
	case []any:
		for i := range v {
			v[i] = even(v[i], differs)
		}
	case map[string]any:
		for key := range v {
			if v[key] = even(v[key], differs); slices.Contains(changingKeys, key) {
				v[key] = "*"
			}
		}
	}
	return value
}

func (p play) checkFallbacks(t *testing.T, reasons []gjson.Result) {
	for _, pattern := range p.patterns("fallbacks") {
		before := len(reasons)
		reasons = slices.DeleteFunc(reasons, func(r gjson.Result) bool { return regexp.MustCompile(pattern).MatchString(r.Str) })
		if len(reasons) == before {
			t.Errorf("nothing fell back with %q", pattern)
		}
	}
	if len(reasons) > 0 {
		t.Errorf("these fell back: %q", reasons)
	}
}
