package trust

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheRule(t *testing.T) {
	const me, teammate, stranger, tmp = 1000, 1001, 1002, fs.ModeDir | fs.ModeSticky | 0o777
	for name, c := range map[string]struct {
		mode, folderMode   fs.FileMode
		owner, folderOwner int
		trusted            bool
	}{
		"my own":                           {0o644, 0o755, me, me, true},
		"my own, under a umask of 002":     {0o664, 0o775, me, me, true},
		"my own, in /tmp":                  {0o644, tmp, me, 0, true},
		"root's":                           {0o644, 0o755, 0, teammate, true},
		"a teammate's checkout":            {0o644, 0o755, teammate, teammate, true},
		"a group's checkout":               {0o664, 0o775, teammate, 0, true},
		"/tmp itself":                      {tmp, 0o755, 0, 0, true},
		"a stranger's, in /tmp":            {0o644, tmp, stranger, 0, false},
		"a stranger's, in their open one":  {0o644, 0o777, stranger, stranger, false},
		"a stranger's, in my folder":       {0o644, 0o755, stranger, me, false},
		"a stranger's link, in /tmp":       {fs.ModeSymlink | 0o777, tmp, stranger, 0, false},
		"my own, which anyone can write":   {0o666, 0o755, me, me, false},
		"the same, with the sticky bit":    {fs.ModeSticky | 0o666, 0o755, me, me, false},
		"a folder to which anyone can add": {fs.ModeDir | 0o777, 0o755, me, me, false},
	} {
		if err := judge("file", c.mode, c.folderMode, c.owner, c.folderOwner, []int{0, me}); (err == nil) != c.trusted {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestALinkIsFollowed(t *testing.T) {
	dir, elsewhere := t.TempDir(), filepath.Join(t.TempDir(), "open")
	_ = os.WriteFile(elsewhere, nil, 0o644)
	_ = os.Symlink(elsewhere, filepath.Join(dir, "link"))
	if err := CheckTree(dir); err != nil {
		t.Error(err)
	}
	_ = os.Chmod(elsewhere, 0o666)
	if err := CheckTree(dir); err == nil || !strings.Contains(err.Error(), elsewhere) {
		t.Errorf("got %v", err)
	}
	if t.Setenv(Variable, "/nowhere:"+dir[:len(dir)-1]); CheckTree(dir) == nil {
		t.Error("a folder whose name merely starts alike is trusted")
	}
	if t.Setenv(Variable, "/nowhere:"+dir); CheckTree(dir) != nil {
		t.Error("the way out does not work")
	}
}
