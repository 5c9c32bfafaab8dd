// Package selinux tests eetune against an emulated Debian guest whose kernel enforces SELinux.
package selinux
