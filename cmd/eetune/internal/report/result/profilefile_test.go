package result

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/testinfra/madeup"
)

func TestAFileIsReadAsFarAsItGoes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "recording.json")
	var events bytes.Buffer
	_ = madeup.Run{Hosts: 2, Tasks: 4, Forks: 2}.Write(&events)
	recording, _ := play.ReadEvents(&events)
	saved := Profile{Version: ProfileVersion, Command: ProfileCommand, Playbook: recording, Findings: []PlaybookFinding{}}
	if err := saved.Save(path); err != nil {
		t.Fatal(err)
	}
	whole, _ := os.ReadFile(path)
	read := func(text string) (Profile, error) {
		_ = os.WriteFile(path, []byte(text), 0o644)
		if !IsProfile(path) {
			t.Fatalf("%.50q is not taken for a recording", text)
		}
		return ReadProfile(path)
	}
	if p, err := read("\uFEFF" + string(whole)); err != nil ||
		!reflect.DeepEqual(p.Playbook.Summary(), saved.Playbook.Summary()) || p.Findings == nil {
		t.Errorf("it changed on the way: %v", err)
	}
	for cut := 40; cut < len(whole)-2; cut += 11 {
		p, err := read(string(whole[:cut]))
		if tasks := strings.Count(string(whole[:cut]), `}]},{"play"`); tasks > 0 &&
			(err != nil || len(p.Playbook.Tasks) < tasks || p.Findings != nil || p.Playbook.Time.Total() != p.Playbook.Wall) {
			t.Fatalf("cut at %d: %+v, %v", cut, p.Playbook, err)
		}
	}
	for text, want := range map[string]string{
		`{"version":2,"command":"profile","playbook":[]}`:                            "has format version 2",
		`{"version":1,"command":"profile","playbook":{"wall_ms":`:                    "truncated before its first task",
		`{"version":1,"command":"profile","playbook":7}`:                             "is not a recording",
		`{"version":1,"command":"profile","playbook":{"tasks":[{"play_index": 3}]}}`: "belongs to no play",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}

func TestTheSizeLimitLeavesRoomForTheMostRuns(t *testing.T) {
	var events bytes.Buffer
	run := madeup.Run{Hosts: 100, Tasks: 10, Forks: 50}
	if err := run.Write(&events); err != nil {
		t.Fatal(err)
	}
	if size := int64(events.Len()/(run.Hosts*run.Tasks)) * play.MaxRuns; size > maxFileSize {
		t.Errorf("the events of %d runs take %d MiB, and would be refused", play.MaxRuns, size>>20)
	}
}

func TestAFileAboveTheSizeLimitIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "events")
	if err := errors.Join(os.WriteFile(path, []byte(`{"event":`), 0o644), os.Truncate(path, maxFileSize+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadProfile(path); err == nil || !strings.Contains(err.Error(), "above the size limit of 2 GiB") {
		t.Errorf("got %v", err)
	}
}
