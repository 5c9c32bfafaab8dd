// Package install tests the ways in which people install eetune, and the programs through which they run Ansible.
package install
