// Package e2e tests the eetune program as its users run it, on lab targets, with
// the Ansible that is on PATH. Each script in testdata is one user's story.
package e2e
