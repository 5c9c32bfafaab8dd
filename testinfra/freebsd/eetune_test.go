package freebsd

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A project is a folder with an inventory of one host, in which eetune runs.
type project struct {
	*Host
	t           *testing.T
	binary, dir string
}

func newProject(t *testing.T, h *Host, binary, python, inventoryLine string) project {
	t.Helper()
	h.Preserve(t)
	p := project{Host: h, t: t, binary: binary, dir: t.TempDir()}
	line := strings.ReplaceAll(inventoryLine, "HOST", h.Name) +
		" ansible_pipelining=true ansible_python_interpreter=" + python + "\n"
	if err := os.WriteFile(filepath.Join(p.dir, "hosts"), []byte(line), 0o644); err != nil {
		t.Fatal(err)
	}
	return p
}

// A result is one host of eetune's JSON output.
type result struct {
	Name, Status, Error string
	Facts               struct {
		OS   string
		Soft int64 `json:"nofile_soft"`
	}
	Before, After struct {
		Median  float64   `json:"median_ms"`
		Samples []float64 `json:"samples_ms"`
	}
	Findings []finding
	Changes  []struct {
		Script string `json:"undo_script"`
	}
}

type finding struct {
	Cause, Backend string
	PassedOver     []struct{ Backend, Reason string } `json:"passed_over"`
}

// nofile returns the finding that FreeBSD's limits cause.
func (r result) nofile() finding {
	if i := slices.IndexFunc(r.Findings, func(f finding) bool { return f.Cause == "nofile" }); i >= 0 {
		return r.Findings[i]
	}
	return finding{}
}

// refusal returns why login-conf was passed over.
func (r result) refusal() string {
	for _, passed := range r.nofile().PassedOver {
		if passed.Backend == "login-conf" {
			return passed.Reason
		}
	}
	return ""
}

func (p project) command(args string) *exec.Cmd {
	cmd := p.Command(p.t.Context(), p.binary, append(strings.Fields(args), "-i", "hosts", "--format", "json")...)
	cmd.Dir = p.dir
	return cmd
}

// runAll runs eetune, and fails the test unless it exits with this status.
func (p project) runAll(status int, args string) []result {
	p.t.Helper()
	var stderr bytes.Buffer
	cmd := p.command(args)
	cmd.Stderr = &stderr
	stdout, _ := cmd.Output()
	var report struct{ Hosts []result }
	if err := json.Unmarshal(stdout, &report); err != nil || cmd.ProcessState.ExitCode() != status || len(report.Hosts) == 0 {
		p.t.Fatalf("eetune %s: %v, want %d (%v)\n%s\n%s", args, cmd.ProcessState, status, err, brief(report.Hosts), &stderr)
	}
	if bytes.Contains(stdout, []byte(Hash)) || strings.Contains(stderr.String(), Hash) {
		p.t.Errorf("eetune %s printed a password hash", args)
	}
	return report.Hosts
}

// run is runAll for the one host, which must end in this state.
func (p project) run(status int, state, args string) result {
	p.t.Helper()
	all := p.runAll(status, args)
	if len(all) != 1 || all[0].Status != state {
		p.t.Fatalf("eetune %s: want %s, got %s", args, state, brief(all))
	}
	return all[0]
}

func brief(results []result) []byte {
	text, _ := json.Marshal(results) // plain data
	return text
}

// state sums up all that eetune may change, on the host and in the jail.
func (p project) state() string {
	p.t.Helper()
	const script = `for file in /etc/login.conf /etc/login.conf.db; do cksum $file; stat -f '%p %u %g' $file; done
		cut -d: -f1,5 /etc/master.passwd; ls -A /etc /etc/rc.d /usr/local/bin 2>/dev/null | grep -e eetune -e login.conf`
	return p.Sh(p.t, script+"\n"+InJail(script))
}

func (p project) wantState(want, when string) {
	p.t.Helper()
	if got := p.state(); got != want {
		p.t.Errorf("%s, the host is:\n%s\nwant:\n%s", when, got, want)
	}
}

// wantCapped checks whether a new login or jexec gets the cap.
func (p project) wantCapped(want bool, command []string) {
	p.t.Helper()
	if got := limitOf(p.t, p.Host, command...); got == "refused" || (got == nofile) != want {
		p.t.Errorf("%s: the limit is %s; want capped: %v", strings.Join(command, " "), got, want)
	}
}
