// Package cure tests `eetune apply -- ansible-playbook ...` with real Ansible and sshd.
package cure
