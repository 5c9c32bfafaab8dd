// Package logins tests that eetune logs in as Ansible does. Both take the same
// routes to real servers, and what they reach and what sshd logs must agree.
package logins
