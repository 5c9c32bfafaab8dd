package ssh_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/ssh"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestEveryDialIsANewLogin(t *testing.T) {
	w := newSerialFixture(t)
	host := w.start(t, lab.Spec{})
	const shared = "-o ControlMaster=auto -o ControlPersist=60s -o ControlPath=KEYS/master"
	w.sh(t, w.expand("ssh "+shared+" "+host.Name+" true >/dev/null 2>&1"))
	t.Setenv("TMPDIR", w.keys)
	d := w.dialer(t)
	for _, system := range []bool{false, true} {
		var conns []*ssh.Conn
		for i := range 2 {
			host.MustSh(t, fmt.Sprintf("echo 'lab soft nofile %d' >/etc/security/limits.d/test.conf", 500+i))
			conn, err := d.Dial(t.Context(), ssh.Options{Host: host.Name, Args: w.expand(shared), System: system})
			if err != nil {
				t.Fatal(err)
			}
			if conn.Timing.Auth <= 0 || !system && (conn.Timing.Connect <= 0 || conn.Timing.KeyExchange <= 0) {
				t.Errorf("system %t: timing %+v", system, conn.Timing)
			}
			conns = append(conns, conn)
		}
		for i, conn := range conns {
			if out, err := remote.Output(t.Context(), remote.Shell(conn),
				remote.Script{Text: "ulimit -n"}); string(out) != fmt.Sprintln(500+i) {
				t.Errorf("system %t: connection %d has the limit %q, %v", system, i, out, err)
			}
		}
	}
	d.Close()
	if left, _ := filepath.Glob(os.TempDir() + "/eetune-ssh*"); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestMoreScriptsThanSessions(t *testing.T) {
	w := newFixture(t)
	stock, two := w.start(t, lab.Spec{}).Name, w.start(t, lab.Spec{SSHDConfig: "MaxSessions 2"}).Name
	for _, o := range []ssh.Options{{Host: stock}, {Host: two}, {Host: stock, System: true}} {
		conn, err := w.dialer(t).Dial(t.Context(), o)
		if err != nil {
			t.Fatal(err)
		}
		var scripts sync.WaitGroup
		for range 14 {
			scripts.Go(func() {
				if _, err := remote.Output(t.Context(), remote.Shell(conn), remote.Script{Text: "sleep 0.2"}); err != nil {
					t.Errorf("%s, system %t: %v", o.Host, o.System, err)
				}
			})
		}
		scripts.Wait()
	}
}

func TestAConnectionCostsOneDescriptor(t *testing.T) {
	w := newSerialFixture(t)
	fleet, d := w.start(t, lab.Spec{ListenAll: true}), w.dialer(t)
	descriptors := func() int {
		open, _ := os.ReadDir("/proc/self/fd")
		return len(open)
	}
	before := descriptors()
	for i := range 10 {
		if _, err := d.Dial(t.Context(), ssh.Options{Host: fmt.Sprintf("127.1.0.%d", i+1), Port: fleet.Port,
			HostKeyChecking: true}); err != nil {
			t.Fatal(err)
		}
	}
	if grown := descriptors() - before; grown > 10 {
		t.Errorf("10 connections took %d descriptors", grown)
	}
}

// BenchmarkFleet logs in to b.N hosts, 50 at a time, and runs a script on each,
// with 1024 descriptors and a hashed known_hosts line for every host.
func BenchmarkFleet(b *testing.B) {
	w := newSerialFixture(b)
	fleet, d := w.start(b, lab.Spec{ListenAll: true}), w.dialer(b)
	address := func(i int) string { return fmt.Sprintf("127.1.%d.%d", i/250, i%250+1) }
	var known []byte
	for i := range b.N {
		known = fmt.Appendf(known, "[%s]:%d %s\n", address(i), fleet.Port, w.HostKey)
	}
	if err := os.WriteFile(w.KnownHosts, known, 0o600); err != nil {
		b.Fatal(err)
	}
	w.sh(b, "ssh-keygen -H -f "+w.KnownHosts)
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		b.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1024, Max: limit.Max}); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) })

	own, children := cpu(syscall.RUSAGE_SELF), cpu(syscall.RUSAGE_CHILDREN)
	b.ResetTimer()
	slots := make(chan struct{}, 50)
	var hosts sync.WaitGroup
	for i := range b.N {
		slots <- struct{}{}
		hosts.Go(func() {
			defer func() { <-slots }()
			if _, err := run(b, d, ssh.Options{Host: address(i), Port: fleet.Port, Timeout: time.Minute}, "true"); err != nil {
				b.Error(err)
			}
		})
	}
	hosts.Wait()
	b.ReportMetric((cpu(syscall.RUSAGE_SELF)-own)/float64(b.N), "cpu-ms/host")
	b.ReportMetric((cpu(syscall.RUSAGE_CHILDREN)-children)/float64(b.N), "openssh-cpu-ms/host")
}

func cpu(who int) (milliseconds float64) {
	var usage syscall.Rusage
	_ = syscall.Getrusage(who, &usage) // it fails only for a bad who
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
}
