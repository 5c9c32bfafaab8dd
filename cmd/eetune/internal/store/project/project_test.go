package project

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/plugins"
)

func varsRecord(vars map[string]string) journal.Record {
	return journal.NewRecord(journal.Stamp{Run: journal.NewID()}, "b", "cause", plugins.Change{Summary: "set", Vars: vars})
}

func TestSettingsDoNotDependOnOrderOrTime(t *testing.T) {
	var texts []string
	for range 2 {
		p := Project{Dir: t.TempDir()}
		var group sync.WaitGroup
		for i := range 10 {
			group.Go(func() {
				err := p.Set([]HostKey{{Host: fmt.Sprint("h", i)}},
					varsRecord(map[string]string{"x": "1", "y": "2"}), journal.Kept)
				if err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		text, _ := os.ReadFile(filepath.Join(p.Dir, "settings.json"))
		texts = append(texts, string(text))
	}
	if texts[0] != texts[1] || strings.Count(texts[0], `"host"`) != 10 {
		t.Errorf("settings differ, or lost a host:\n%s\n%s", texts[0], texts[1])
	}
}

func TestSettingsFollowTheirChanges(t *testing.T) {
	p, key := Project{Dir: t.TempDir()}, HostKey{"web", "/"}
	for _, step := range []struct {
		vars  map[string]string
		state journal.State
		want  map[string]string
		shown journal.State
	}{
		{map[string]string{"a": "1"}, journal.Kept, map[string]string{"a": "1"}, journal.Kept},
		{map[string]string{"b": "2"}, journal.Kept, map[string]string{"a": "1", "b": "2"}, journal.Kept},
		{map[string]string{"a": "3"}, journal.Reverted, map[string]string{"a": "1", "b": "2"}, journal.Kept},
		{nil, journal.Undone, nil, journal.Undone},
	} {
		if err := p.Set([]HostKey{key}, varsRecord(step.vars), step.state); err != nil {
			t.Fatal(err)
		}
		s, err := p.Read()
		if err != nil || !maps.Equal(s.Vars(key), step.want) || s.Entries(key)[0].State != step.shown ||
			len(s.Vars(HostKey{"web", "staging"})) > 0 {
			t.Errorf("after %s %v: %v %v %v", step.state, step.vars, s.Vars(key), s.Entries(key), err)
		}
	}
}

func TestLostFactsAddUpUntilUndone(t *testing.T) {
	p, keys := Project{Dir: t.TempDir()}, []HostKey{{Host: "web"}}
	for _, step := range []struct {
		lost  string
		state journal.State
		want  string
	}{{"a", journal.Kept, "[a]"}, {"b", journal.Kept, "[a b]"}, {"c", journal.Reverted, "[a b]"}, {"b", journal.Undone,
		"[b]"}, {"d", journal.Kept, "[d]"}} {
		r := varsRecord(map[string]string{"subset": step.lost})
		r.LostFacts = []string{step.lost}
		if err := p.Set(keys, r, step.state); err != nil {
			t.Fatal(err)
		}
		if s, _ := p.Read(); fmt.Sprint(s.Entries(keys[0])[0].LostFacts) != step.want {
			t.Errorf("after %s %s: got %v, want %s", step.state, step.lost, s.Entries(keys[0])[0].LostFacts, step.want)
		}
	}
}

func TestUnreadableSettingsAreNeverOverwritten(t *testing.T) {
	for text, want := range map[string]string{"<<<<<<< HEAD\n": "finish the merge", `{"version": 2}`: "upgrade eetune"} {
		p := Project{Dir: t.TempDir()}
		path := filepath.Join(p.Dir, "settings.json")
		_ = os.WriteFile(path, []byte(text), 0o644)
		err := p.Set([]HostKey{{Host: "h"}}, varsRecord(map[string]string{"a": "1"}), journal.Kept)
		if now, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || string(now) != text {
			t.Errorf("%q: %v, and the file is %q", text, err, now)
		}
	}
}

func TestSettingsOfARenamedInventoryAreListedAndUndone(t *testing.T) {
	root := t.TempDir()
	p := In(root)
	for _, name := range []string{"old", "staging"} {
		_ = os.WriteFile(filepath.Join(root, name), nil, 0o644)
		err := p.Set([]HostKey{p.Key("web", filepath.Join(root, name))}, varsRecord(map[string]string{"a": name}), journal.Kept)
		if err != nil {
			t.Fatal(err)
		}
	}
	_ = os.Rename(filepath.Join(root, "old"), filepath.Join(root, "new"))
	key := p.Key("web", filepath.Join(root, "new"))
	s, _ := p.Read()
	if entries := s.Entries(key); len(entries) != 1 || !strings.Contains(entries[0].Drift, "-inventory: old") ||
		len(s.Vars(key)) > 0 || fmt.Sprint(s.GoneInventories()) != "[old]" {
		t.Errorf("it lists %+v", entries)
	}
	_ = p.Set([]HostKey{key}, varsRecord(nil), journal.Undone)
	if s, _ := p.Read(); fmt.Sprint(s.Keys()) != "[{web staging}]" {
		t.Errorf("after undo, it has %v", s.Keys())
	}
}
