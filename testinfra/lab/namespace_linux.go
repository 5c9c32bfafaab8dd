package lab

import (
	"os"
	"syscall"
)

func labNamespaces() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID,
		Pdeathsig:  syscall.SIGKILL,
	}
}

// targetNamespaces starts the target in cgroup, unless that is nil.
func targetNamespaces(ownNetwork bool, cgroup *os.File) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS, Setsid: true}
	if ownNetwork {
		attr.Cloneflags |= syscall.CLONE_NEWNET
	}
	if cgroup != nil {
		attr.Cloneflags |= syscall.CLONE_NEWCGROUP | syscall.CLONE_NEWIPC
		attr.UseCgroupFD, attr.CgroupFD = true, int(cgroup.Fd())
	}
	return attr
}
