// Package fast tests the fast connection with real Ansible and sshd.
package fast
