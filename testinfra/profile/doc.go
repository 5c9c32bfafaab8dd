// Package profile tests `eetune profile` on real runs of Ansible, against lab targets.
package profile
