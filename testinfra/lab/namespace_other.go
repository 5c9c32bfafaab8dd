//go:build !linux

package lab

import "syscall"

// Enter refuses other systems before either of these is called.

func labNamespaces() *syscall.SysProcAttr { return nil }

func targetNamespaces(bool) *syscall.SysProcAttr { return nil }
