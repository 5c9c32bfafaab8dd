package project

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

const (
	rootVariable = "EETUNE_TEST_EDIT"
	oldConfig    = "[defaults]\n"
	newConfig    = oldConfig + "a = 1\nb = 1\n"
)

func TestAKillLeavesAnsibleCfgAsBeforeOrWithAllThatItNeeds(t *testing.T) {
	if root := os.Getenv(rootVariable); root != "" { // this is the process that is killed
		fmt.Println("starting")
		err := In(root).EditConfig(filepath.Join(root, "ansible.cfg"), oldConfig, []ConfigPlan{setting("a"), setting("b")})
		fmt.Println("done", err)
		return
	}
	random := rand.New(rand.NewPCG(1, 2))
	finished, whole := killEdit(t, time.Minute)
	if !finished {
		t.Fatal("the edit was not made, although nothing stopped it")
	}
	var stopped int
	for round := range 60 {
		if finished, _ := killEdit(t, time.Duration(random.Int64N(int64(whole)))>>(round%3*4)); !finished { // the first edit may have stalled
			stopped++
		}
	}
	if stopped == 0 {
		t.Error("no kill came in time")
	}
}

// killEdit kills an edit after a while, checks what it has left, and undoes that.
func killEdit(t *testing.T, after time.Duration) (finished bool, took time.Duration) {
	root := t.TempDir()
	p, path := In(root), filepath.Join(root, "ansible.cfg")
	edit := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	edit.Env = append(os.Environ(), rootVariable+"="+root, "TMPDIR="+t.TempDir())
	output, _ := edit.StdoutPipe()
	for _, err := range []error{os.WriteFile(path, []byte(oldConfig), 0o644), edit.Start()} {
		if err != nil {
			t.Fatal(err)
		}
	}
	lines := bufio.NewScanner(output)
	lines.Scan()
	began, timer := time.Now(), time.AfterFunc(after, func() { _ = edit.Process.Kill() })
	lines.Scan()
	took = time.Since(began)
	_ = edit.Wait()
	timer.Stop()

	text, _ := os.ReadFile(path)
	changes, err := p.ConfigChanges()
	if finished = string(text) == newConfig; err != nil || !finished && string(text) != oldConfig {
		t.Fatalf("ansible.cfg is %q: %v", text, err)
	}
	if finished && (len(changes) != 2 || len(p.Drift(changes[0])) > 0) {
		t.Fatalf("ansible.cfg was edited, with these records: %+v", changes)
	}
	for _, c := range changes {
		if err := p.UndoConfig(c.ID); err != nil {
			t.Fatal(err)
		}
	}
	// To learn where a rename can come from, renameio makes an empty file for a moment.
	probes, _ := filepath.Glob(filepath.Join(root, ".*[0-9]"))
	left, _ := os.ReadDir(root)
	if text, _ = os.ReadFile(path); string(text) != oldConfig || len(left) != 1+len(probes) {
		t.Fatalf("after undo, ansible.cfg is %q, beside %v", text, left)
	}
	return finished, took
}

func TestAnEditAndItsUndoKeepTheACLOfAnsibleCfg(t *testing.T) {
	if _, err := exec.LookPath("getfacl"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	root := t.TempDir()
	p, path := In(root), filepath.Join(root, "ansible.cfg")
	acl := func() string { out, _ := exec.Command("getfacl", "-n", path).Output(); return string(out) }
	err := errors.Join(os.WriteFile(path, []byte(oldConfig), 0o600), exec.Command("setfacl", "-m", "u:1:r", path).Run())
	if err != nil {
		t.Fatal(err)
	}
	want := acl()
	if err := p.EditConfig(path, oldConfig, []ConfigPlan{setting("a")}); err != nil || acl() != want {
		t.Errorf("after the edit: %v\n%s", err, acl())
	}
	if err := p.UndoConfig("a"); err != nil || acl() != want {
		t.Errorf("after undo: %v\n%s", err, acl())
	}
}
