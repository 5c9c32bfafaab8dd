package guide

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/build"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

const slowRelease = `cat >/usr/bin/lsb_release <<'END'
#!/bin/sh
sleep 1
printf 'Distributor ID:\tLab\nDescription:\tThe lab'\''s 100%% $own\nRelease:\t1\nCodename:\tfirst\n'
END
chmod 755 /usr/bin/lsb_release`

func TestGuide(t *testing.T) {
	t.Parallel()
	lab.Need(t, "ansible")
	l := lab.ForTest(t)
	buildGuide(t, "## Write a backend", "lsb-cache", l)
	must(t, build.Programs(l.Bin, "cmd/eetune"))
	target := l.MustStart(t, lab.Spec{Name: "web", Setup: slowRelease})
	eetune := func(args ...string) gjson.Result {
		cmd := l.Command(filepath.Join(l.Bin, "eetune"), append(args, "--format=json")...)
		cmd.Dir = l.Home
		cmd.Env = append(cmd.Env, "ANSIBLE_PIPELINING=1", "EETUNE_INVENTORY=web,", "ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3")
		return gjson.Parse(run(t, cmd))
	}
	expect := func(answer gjson.Result, path, want string) {
		t.Helper()
		if got := answer.Get(path).String(); got != want {
			t.Fatalf("%s is %q, want %q:\n%s", path, got, want, answer.Raw)
		}
	}
	const (
		listShims = "ls -l /usr/local/bin"
		fix       = `hosts.0.findings.#(backend=="lsb-cache").fix.state`
	)
	shims, answer := target.MustSh(t, listShims), target.MustSh(t, "lsb_release -a")

	expect(eetune("plugins"), `plugins.#(name=="lsb-cache").state`, "ready")
	checked := eetune("check")
	expect(checked, fix, "planned")

	applied := eetune("apply", "--backend=lsb-cache", "--yes")
	expect(applied, "hosts.0.status", "tuned")
	expect(applied, fix, "kept")
	t.Logf("before %s ms, after %s ms", applied.Get("hosts.0.before.median_ms"), applied.Get("hosts.0.after.median_ms"))

	// The report knows no backend by name, so it shows a site's own as well.
	must(t, os.WriteFile(l.Home+"/check.json", []byte(checked.Raw), 0o644))
	must(t, os.WriteFile(l.Home+"/apply.json", []byte(applied.Raw), 0o644))
	expect(eetune("report", "apply.json", "check.json", "--html=page.html"), "comparisons.0.verdict", "faster")
	if page, err := os.ReadFile(l.Home + "/page.html"); !strings.Contains(string(page), "kept (lsb-cache)") {
		t.Errorf("the page does not show the fix (%v)", err)
	}

	target.MustSh(t, `printf '#!/bin/sh\necho upgraded\n' >/usr/bin/lsb_release`)
	if got := target.MustSh(t, "/usr/local/bin/lsb_release -a"); got != answer {
		t.Errorf("the shim answers %q, want %q", got, answer)
	}
	got := target.MustSh(t, "echo 99 >/etc/debian_version; /usr/local/bin/lsb_release -a")
	if !strings.Contains(got, "upgraded") {
		t.Errorf("after an upgrade, the shim still answers %q", got)
	}

	expect(eetune("undo", "--backend=lsb-cache", "--yes"), "hosts.0.status", "undone")
	if now := target.MustSh(t, listShims); now != shims {
		t.Errorf("undo left:\n%s", now)
	}
}

const slowServer = `printf same >/opt/release; cat >/opt/serve.py <<'END'
import http.server, time
class Slow(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(3)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nsame")
http.server.HTTPServer(("127.0.0.1", 8000), Slow).serve_forever()
END`

func TestGuideToAPlaybookCause(t *testing.T) {
	t.Parallel()
	lab.Need(t, "ansible-playbook")
	l := lab.ForTest(t)
	buildGuide(t, "## Add a playbook cause", "downloads", l)
	must(t, build.Programs(l.Bin, "cmd/eetune"))
	l.MustStart(t, lab.Spec{Name: "web", Setup: slowServer})
	const site = `- hosts: all
  gather_facts: false
  tasks:
    - {command: python3 /opt/serve.py, async: 60, poll: 0}
    - wait_for: {port: 8000}
    - get_url: {url: "http://127.0.0.1:8000/", dest: /opt/release, force: true}
`
	must(t, os.WriteFile(l.Home+"/site.yml", []byte(site), 0o644))
	cmd := l.Command("sh", "-ec", "eetune profile --out run.json -- ansible-playbook -b -i web, site.yml >&2; cat run.json")
	cmd.Dir = l.Home
	findings := gjson.Get(run(t, cmd), "findings")
	if f := findings.Get(`#(cause=="repeated-download")`); f.Get("where").String() != "site.yml:6" ||
		f.Get("cost_ms").Float() < 1000 {
		t.Errorf("the plugin's cause is not among:\n%s", findings)
	}
}

var savedFile = regexp.MustCompile("(?s)ave this as `(\\w+\\.go)`:\n\n```go\n(.*?)```")

// buildGuide makes a module of the files in one section of the guide, tests it, and installs its program in the lab.
func buildGuide(t *testing.T, heading, name string, l *lab.Lab) {
	root, err := build.Root()
	must(t, err)
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(root, name))
		must(t, err)
		return string(data)
	}
	// With eetune's own requirements, the module needs nothing that is not in the module cache.
	files := map[string]string{"go.mod": read("go.mod"), "go.sum": read("go.sum")}
	_, section, _ := strings.Cut(read("docs/plugins.md"), heading)
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range savedFile.FindAllStringSubmatch(section, -1) {
		files[match[1]] = match[2]
	}
	module := t.TempDir()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(module, name), []byte(text), 0o644))
	}
	goTool := func(args ...string) string {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = module, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		return run(t, cmd)
	}
	const eetune = "github.com/eetune/eetune"
	goTool("mod", "edit", "-module=example.com/eetune-plugin-"+name, "-require="+eetune+"@v0.0.0", "-replace="+eetune+"="+root)
	if files["main_test.go"] != "" {
		if out := goTool("test", "-v"); !strings.Contains(out, "--- PASS: TestConformance") {
			t.Fatalf("the guide's test did not run:\n%s", out)
		}
	}
	goTool("build", "-o", l.Home+"/.config/eetune/plugins/")
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
