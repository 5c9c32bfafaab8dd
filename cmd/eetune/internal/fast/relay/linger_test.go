package relay

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// startMain calls Main as the plugin would, and returns the address that it prints. No other test may run beside it.
func startMain(t *testing.T, run int, linger string) (address string, ended <-chan error) {
	printed, stdout, err := os.Pipe()
	check(t, err)
	defer printed.Close()
	defer stdout.Close()
	defer func(real *os.File) { os.Stdout = real }(os.Stdout)
	os.Stdout = stdout
	result := make(chan error, 1)
	go func() { result <- Main(fmt.Sprintf(`{"protocol": 2, "run": %d, "linger": %q}`, run, linger)) }()
	address, err = bufio.NewReader(printed).ReadString('\n')
	check(t, err)
	return strings.TrimSpace(address), result
}

func awaitEnd(t *testing.T, ended <-chan error) {
	t.Helper()
	eventually(t, "Main has returned", func() bool { return len(ended) > 0 })
	check(t, <-ended)
}

func (h *host) dial(address string) *plugin {
	socket, err := net.Dial("unix", address)
	check(h.t, err)
	h.t.Cleanup(func() { socket.Close() })
	return &plugin{host: h, socket: socket}
}

// ownCache keeps a test from the user's lingering relays.
func ownCache(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
}

func TestALingeringRelayKeepsTheLoginButNoTasksResident(t *testing.T) {
	h := hostOf(t, nil)
	ownCache(t)
	helper := chore("pid").with("command", "echo $PPID")
	address, ended := startMain(t, h.run, "10m")
	p := h.dial(address)
	first, firstHelper := p.see(h.python(), module(unchanged)), p.do(helper, nil).stdout
	p.do(fields{"op": "finish"}, nil)
	eventually(t, "the run's resident has ended", func() bool { return !isAlive(first.Parent) })
	if all := List(); len(all) != 1 || fmt.Sprint(all[0].Hosts) != "["+filepath.Base(h.dir)+"]" || all[0].Until.IsZero() {
		t.Errorf("between the runs, the list is %+v", all)
	}

	again, secondEnded := startMain(t, h.run, "10m")
	awaitEnd(t, secondEnded)
	equal(t, "the second run's relay", again, address)
	p = h.dial(again)
	equal(t, "its helper", p.do(helper, nil).stdout, firstHelper)

	equal(t, "relays told to stop", len(Disconnect()), 1)
	equal(t, "relays listed", len(List()), 0)
	p.see(h.python(), module(unchanged)) // the run that it serves goes on
	p.do(fields{"op": "finish"}, nil)
	awaitEnd(t, ended)
	if _, err := os.Stat(filepath.Dir(address)); err == nil {
		t.Error("the socket's folder is left")
	}
}

func TestARelayEndsOnceItsAnsibleHasGoneAndItsTimeIsUp(t *testing.T) {
	ownCache(t)
	for _, linger := range []string{"", "100ms"} {
		ansible := exec.Command("true")
		check(t, ansible.Run())
		_, ended := startMain(t, ansible.Process.Pid, linger)
		awaitEnd(t, ended)
		records, _ := os.ReadDir(recordsDir())
		equal(t, "records", len(records), 0)
	}
}

func TestRunsShareARelayOnlyIfSSHWouldSeeTheSame(t *testing.T) {
	usual := lingerRecord(settings{})
	equal(t, "with another ssh", lingerRecord(settings{SystemSSH: true}) == usual, false)
	t.Setenv("ANSIBLE_FORKS", "9")
	equal(t, "with another setting of Ansible's", lingerRecord(settings{}), usual)
	t.Setenv("SSH_AUTH_SOCK", t.TempDir())
	equal(t, "with another agent", lingerRecord(settings{}) == usual, false)
}

func TestASocketThatOthersCouldHavePutThereIsNotAsked(t *testing.T) {
	ownCache(t)
	listener, err := listen()
	check(t, err)
	address := listener.Addr().String()
	defer os.RemoveAll(filepath.Dir(address))
	defer listener.Close()
	check(t, os.Chmod(filepath.Dir(address), 0o777), writeRecord(filepath.Join(recordsDir(), "record"), address))
	equal(t, "relays", len(List()), 0)
	records, _ := os.ReadDir(recordsDir())
	equal(t, "records", len(records), 0)
}

func TestMainRefusesWhatItCannotServe(t *testing.T) {
	for argument, want := range map[string]string{
		`{"protocol": 3, "run": 1}`: "upgrade the older one", `{"protocol": 2}`: "upgrade the older one",
		`{"protocol": 1, "run": 1, "linger": "soon"}`: `"soon" is no time`,
	} {
		contains(t, argument, fmt.Sprint(Main(argument)), want)
	}
}
