//go:build !linux

package lab

import (
	"os"
	"syscall"
)

// Enter refuses other systems before either of these is called.

func labNamespaces() *syscall.SysProcAttr { return nil }

func targetNamespaces(bool, *os.File) *syscall.SysProcAttr { return nil }
