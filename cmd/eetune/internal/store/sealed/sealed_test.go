package sealed

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestDataIsReadOnlyWithItsKeyInTimeAndInTheSameCircumstances(t *testing.T) {
	box, secret, same := For("a project"), []byte("hunter2"), []byte("the same")
	longAgo := time.Now().Add(-Lifetime - time.Minute)
	for name, c := range map[string]struct {
		meanwhile     func()
		circumstances string
		want          []byte
	}{
		"nothing has changed": {func() {}, "the same", secret},
		"other circumstances": {func() {}, "others", nil},
		"a reboot":            {func() { os.Remove(box.keyPath()) }, "the same", nil},
		"damage":              {func() { _ = os.Truncate(box.path(), 20) }, "the same", nil},
		"too late":            {func() { _ = os.Chtimes(box.path(), time.Time{}, longAgo) }, "the same", nil},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			t.Setenv("HOME", home)
			t.Setenv("XDG_CACHE_HOME", home)
			t.Setenv("XDG_RUNTIME_DIR", home+"/memory")
			_ = os.Mkdir(home+"/memory", 0o700)
			if err := box.Write(secret, same); err != nil {
				t.Fatal(err)
			}
			if stored, _ := os.ReadFile(box.path()); len(stored) == 0 || bytes.Contains(stored, secret) ||
				bytes.Contains(stored, same) {
				t.Errorf("the cache holds %q", stored)
			}
			c.meanwhile()
			if got := box.Read([]byte(c.circumstances)); !bytes.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if name != "too late" {
				box.Remove()
			}
			keys, _ := filepath.Glob(home + "/memory/*")
			if _, err := os.Stat(folder()); err == nil || keys != nil {
				t.Errorf("the data or %v is left", keys)
			}
		})
	}
}
