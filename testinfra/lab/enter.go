package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
)

// initName is the argv[0] of the lab's first process. Unlike a variable, it
// still marks the lab for a child whose environment was cleared.
const initName = "eetune-lab-init"

var errOutside = errors.New("not inside the lab's namespaces: call lab.Main from TestMain, or lab.Enter from main")

// Enter runs this program again inside private network, mount and PID
// namespaces, so that no packet leaves and no child outlives it. Call it first
// in main. It returns nil in the copy that runs inside; the outer process exits
// with that copy's status. An error says why no lab can run here.
func Enter() error {
	switch {
	case os.Getpid() == 1 && os.Args[0] == initName:
		os.Exit(runInit())
	case inside():
		return nil
	}
	if err := requirements(); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	runtime.LockOSThread() // the parent-death signal follows the thread
	cmd := withOurStreams(self, append([]string{initName, self}, os.Args...))
	cmd.SysProcAttr = labNamespaces()
	if err := startAndRelay(cmd); err != nil {
		runtime.UnlockOSThread()
		return fmt.Errorf("the lab needs the right to create namespaces: %w", err)
	}
	_ = cmd.Wait() // the status is read below
	os.Exit(exitCode(cmd.ProcessState.Sys().(syscall.WaitStatus)))
	return nil
}

func inside() bool {
	cmdline, _ := os.ReadFile("/proc/1/cmdline")
	return strings.HasPrefix(string(cmdline), initName+"\x00")
}

func requirements() error {
	if runtime.GOOS != "linux" {
		return errors.New("the lab needs Linux")
	}
	if os.Geteuid() != 0 {
		return errors.New("the lab needs root")
	}
	for _, tool := range []string{"sshd", "ssh", "ssh-keygen", "sudo", "ip", "nsenter"} {
		if !installed(tool) {
			return fmt.Errorf("the lab needs %s, which is not installed", tool)
		}
	}
	return nil
}

// runInit is process 1: it starts the real program and reaps orphans until that ends.
func runInit() int {
	cmd := withOurStreams(os.Args[1], os.Args[2:])
	_, err := runSh("mount --make-rprivate / && mount -t proc proc /proc && ip link set lo up")
	if err == nil {
		err = startAndRelay(cmd)
	}
	for err == nil || errors.Is(err, syscall.EINTR) {
		var status syscall.WaitStatus
		var pid int
		if pid, err = syscall.Wait4(-1, &status, 0, nil); pid == cmd.Process.Pid {
			return exitCode(status)
		}
	}
	fmt.Fprintln(os.Stderr, "lab:", err)
	return 1
}

func withOurStreams(path string, args []string) *exec.Cmd {
	return &exec.Cmd{Path: path, Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
}

// startAndRelay starts cmd and passes signals on to it. A terminal sends Ctrl-C
// to the whole process group, so that one is only survived.
func startAndRelay(cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP)
	go func() {
		for s := range signals {
			if s != syscall.SIGINT {
				_ = cmd.Process.Signal(s) // it may have just ended
			}
		}
	}()
	return nil
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
