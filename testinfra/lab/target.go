package lab

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	//go:embed assets/target.sh
	targetScript string
	//go:embed assets/install.sh
	installScript string
)

const startTimeout = 2 * time.Minute

// serial numbers the targets of all labs, which share one network.
var serial atomic.Int32

// A Spec describes a target.
//
// Every target has its own host name, processes and mounts; private copies of
// /etc, /usr, /var and /opt; and empty /tmp, /run, /home and /root. The users
// root and lab (uid 4242, bash, sudo without a password) accept the lab's key.
type Spec struct {
	Name       string   // host name and ssh alias; by default "targetN"
	Setup      string   // run inside by sh -e, as root, before sshd starts
	SSHDConfig string   // takes precedence over the stock sshd_config
	Share      []string // controller folders to show, read-only, at the same path

	// Systemd makes the target a Debian 13 with systemd as process 1, which can [Target.Reboot].
	// It has OpenSSH 10, sudo, sudo-rs, busybox, acl and attr, and none of the controller's
	// programs. Setup runs before systemd starts, at the first boot.
	Systemd bool
	// Testing, with Systemd, takes Debian's testing suite instead: its Python, sudo-rs as sudo, and uutils as coreutils.
	Testing bool
	// HasAnsible leaves a light target this machine's Ansible, so that it can be a controller.
	HasAnsible bool
	// SlowClose installs the interpreter [SlowClose].
	SlowClose bool
	// OwnNetwork gives the target a network namespace, in which Setup may add
	// interfaces. Its eth0 is joined to the controller by a veth pair.
	OwnNetwork bool
	// ListenAll makes sshd answer on all of 127/8, on a port other than 22.
	ListenAll bool
	// Proxy puts a [Proxy] in front of sshd. A RoundTrip above zero implies it, and is the latency that it adds.
	Proxy     bool
	RoundTrip time.Duration
}

// A Target is a running host.
type Target struct {
	Name string
	Addr string
	Port int
	// Proxy is nil unless the Spec asks for one.
	Proxy *Proxy

	spec   Spec
	number int
	// args and env are those of the first process, at every boot.
	args, env []string
	disk      string // only a systemd target has one

	init     *exec.Cmd
	lifeline io.WriteCloser // a light target ends when this closes
	stopped  chan struct{}
}

// Start returns once the target's sshd listens.
func (l *Lab) Start(spec Spec) (*Target, error) {
	if spec.OwnNetwork && spec.ListenAll {
		return nil, errors.New("a target with its own network cannot listen on the controller's 127/8")
	}
	n := int(serial.Add(1))
	t := &Target{
		Name:   cmp.Or(spec.Name, "target"+strconv.Itoa(n)),
		Addr:   fmt.Sprintf("127.10.%d.%d", n/250, n%250+1),
		Port:   22,
		spec:   spec,
		number: n,
	}
	hasProxy := spec.Proxy || spec.RoundTrip > 0
	if spec.OwnNetwork && !hasProxy { // a proxy stays on the controller's side of the link
		t.Addr = vethAddr(n, 2)
	}
	listen, known := t.Addr, t.Addr
	if spec.ListenAll {
		t.Port = 2200 + n
		listen, known = "0.0.0.0", fmt.Sprintf("[127.*]:%d", t.Port)
	}
	var err error
	sshd := net.TCPAddr{Port: t.Port}
	if spec.OwnNetwork { // sshd keeps its usual port, which a role that rewrites sshd_config gives it again
		sshd.IP = net.ParseIP(vethAddr(n, 2))
	} else if hasProxy {
		sshd.Port += behindProxy
	}
	if hasProxy {
		t.Proxy, err = startProxy(listen, t.Port, sshd, spec.RoundTrip)
	}
	if sshd.IP != nil {
		listen = sshd.IP.String()
	}
	if err == nil {
		err = l.prepare(t, net.JoinHostPort(listen, strconv.Itoa(sshd.Port)))
	}
	if err == nil {
		err = t.boot()
	}
	if err != nil {
		t.Stop()
		return nil, fmt.Errorf("start target %s: %w", t.Name, err)
	}
	l.mu.Lock()
	l.targets = append(l.targets, t)
	l.mu.Unlock()
	return t, errors.Join(
		l.appendTo(l.KnownHosts, known+" "+l.HostKey+"\n"),
		l.appendTo(l.Dir+"/targets.conf", fmt.Sprintf("Host %s\n  HostName %s\n  Port %d\n", t.Name, t.Addr, t.Port)))
}

// prepare sets what the target's first process is started with.
func (l *Lab) prepare(t *Target, listen string) error {
	t.args = append([]string{"-c", `eval "$LAB_SCRIPT"`, "init"}, t.spec.Share...)
	python, pythonErr := findPython27()
	if pythonErr == nil && python.prefix != "/usr" {
		t.args = append(t.args, python.prefix)
	}
	var preload string
	if t.spec.SlowClose {
		var err error
		if preload, err = l.buildSlowClose(t.number); err != nil || pythonErr != nil {
			return errors.Join(err, pythonErr)
		}
	}
	config := fmt.Sprintf("HostKey /etc/ssh/lab_host_key\nListenAddress %s\n", listen)
	if t.spec.ListenAll {
		config += "MaxStartups 1000\n" // it stands for many hosts
	}
	t.env = []string{
		"PATH=" + systemPath, "LAB_INSTALL=" + installScript, "LAB_DIR=" + l.Dir, "LAB_NAME=" + t.Name,
		"LAB_SETUP=" + t.spec.setup(), "LAB_SPEC_CONFIG=" + t.spec.SSHDConfig, "LAB_CONFIG=" + config,
		"LAB_PRELOAD=" + preload, "LAB_PYTHON=" + python.path, "LAB_SLOW_PYTHON=" + SlowClose,
		"LAB_HAS_ANSIBLE=" + strconv.FormatBool(t.spec.HasAnsible),
	}
	if !t.spec.Systemd {
		t.env = append(t.env, "LAB_SCRIPT="+targetScript)
		return nil
	}
	tree, err := t.spec.tree()
	if err != nil {
		return err
	}
	t.disk = fmt.Sprintf("%s/disk%d", l.Dir, t.number)
	t.env = append(t.env, "LAB_SCRIPT="+systemdScript, "LAB_TREE="+tree, "LAB_DISK="+t.disk)
	return t.mountDisk()
}

func (t *Target) boot() error {
	var log bytes.Buffer
	if err := t.startInit(&log); err != nil {
		return err
	}
	var err error
	if t.spec.OwnNetwork {
		err = t.connect()
	}
	if err == nil {
		err = t.awaitSSHD()
	}
	if err == nil && t.spec.Systemd {
		err = t.awaitSystemd()
	}
	if err != nil {
		t.halt()
		return fmt.Errorf("%w: %s", err, bytes.TrimSpace(log.Bytes()))
	}
	return nil
}

func (t *Target) startInit(log io.Writer) (err error) {
	var cgroup *os.File
	if t.spec.Systemd {
		if cgroup, err = newCgroup(); err != nil {
			return err
		}
	}
	release := func() {
		if cgroup != nil {
			removeCgroup(cgroup.Name())
			cgroup.Close()
		}
	}
	cmd, stopped := exec.Command("/bin/sh", t.args...), make(chan struct{})
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", t.env, log, log
	cmd.SysProcAttr = targetNamespaces(t.spec.OwnNetwork, cgroup)
	if t.lifeline, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		release()
		return err
	}
	t.init, t.stopped = cmd, stopped
	go func() {
		_ = cmd.Wait() // its log says more than its status
		release()
		close(stopped)
	}()
	return nil
}

func vethAddr(n, end int) string { return fmt.Sprintf("10.%d.%d.%d", 77+n/250, n%250, end) }

func (t *Target) connect() error {
	// The kernel takes a while to remove the link of an earlier boot.
	_, err := runSh(`ip link delete "$1" 2>/dev/null; ip link add "$1" type veth peer name eth0 netns "$2" && ip addr add "$3" dev "$1" && ip link set "$1" up &&
		nsenter -t "$2" -n sh -c "ip link set lo up && ip addr add $4 dev eth0 && ip link set eth0 up"`,
		"lab"+strconv.Itoa(t.number), strconv.Itoa(t.PID()), vethAddr(t.number, 1)+"/30", vethAddr(t.number, 2)+"/30")
	return err
}

func (t *Target) awaitSSHD() error {
	if _, err := io.WriteString(t.lifeline, "start\n"); err != nil {
		return err
	}
	deadline := time.After(startTimeout)
	for {
		select {
		case <-t.stopped:
			return errors.New("its set-up failed")
		case <-deadline:
			return fmt.Errorf("sshd did not listen within %s: %s", startTimeout, t.Log())
		case <-time.After(5 * time.Millisecond):
			if _, err := os.Stat(t.Path("/run/lab/sshd.pid")); err == nil {
				return nil
			}
		}
	}
}

// PID returns the target's first process, for entering its namespaces.
func (t *Target) PID() int { return t.init.Process.Pid }

// Path returns the name under which the controller sees a file of the target.
func (t *Target) Path(name string) string { return fmt.Sprintf("/proc/%d/root%s", t.PID(), name) }

// Log returns what the target's sshd has logged.
func (t *Target) Log() string {
	log, _ := os.ReadFile(t.Path("/run/lab/sshd.log"))
	return string(log)
}

// Command prepares a command that runs inside the target as root, without ssh or PAM.
func (t *Target) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command("nsenter", append([]string{"-t", strconv.Itoa(t.PID()), "-m", "-u", "-p", "-n", "--", name}, args...)...)
	cmd.Env = []string{"PATH=" + systemPath, "HOME=/root"}
	return cmd
}

// Sh runs a script as Command does and returns its stdout. An error carries its stderr.
func (t *Target) Sh(script string) (string, error) {
	cmd := t.Command("/bin/sh", "-s")
	cmd.Stdin = strings.NewReader("{\n:\n" + script + "\n} </dev/null\n")
	return output(cmd)
}

// Stop ends every process of the target and discards its files. It may be called twice.
func (t *Target) Stop() {
	t.halt()
	if t.Proxy != nil {
		t.Proxy.close()
	}
	if t.disk != "" {
		_ = syscall.Unmount(t.disk, 0) // an earlier Stop may have
	}
}

func (t *Target) halt() {
	if t.init != nil {
		_ = t.init.Process.Kill() // it may have ended already
		<-t.stopped
	}
}
