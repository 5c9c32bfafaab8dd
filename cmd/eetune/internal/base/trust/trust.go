// Package trust has the one rule for files that eetune finds by itself, and that can make it run a program.
//
// Such a file is used only if not everyone can write to it, and it belongs to one of:
//   - you, root, or the user who ran sudo
//   - the owner of its folder, as in a teammate's checkout, unless everyone can write to that folder
//   - anyone, if its folder is shared with a group and not with everyone
package trust

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Variable lists folders, separated by colons, in and below which every file is trusted.
const Variable = "EETUNE_SAFE_DIRECTORY"

// Check returns why a file or folder may be a stranger's. For a symbolic link, it also checks where that leads.
func Check(path string) error {
	path, err := filepath.Abs(path)
	if err != nil || declaredSafe(path) {
		return err
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	for _, name := range slices.Compact([]string{path, target}) {
		if err := checkEntry(name); err != nil {
			return fmt.Errorf("%w, or set %s=%s if you trust all that is there", err, Variable, filepath.Dir(path))
		}
	}
	return nil
}

// CheckTree is Check for a folder and all that is in it.
func CheckTree(dir string) error {
	if err := Check(dir); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && name != "." {
			err = Check(filepath.Join(dir, name))
		}
		if os.IsNotExist(err) { // another eetune has just replaced it
			return nil
		}
		return err
	})
}

func declaredSafe(path string) bool {
	return slices.ContainsFunc(filepath.SplitList(os.Getenv(Variable)), func(folder string) bool {
		return filepath.IsAbs(folder) && strings.HasPrefix(path+"/", strings.TrimSuffix(filepath.Clean(folder), "/")+"/")
	})
}

func checkEntry(path string) error {
	entry, err := os.Lstat(path)
	if err != nil {
		return err
	}
	folder, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	return judge(path, entry.Mode(), folder.Mode(), ownerOf(entry), ownerOf(folder), selves())
}

func judge(path string, mode, folderMode fs.FileMode, owner, folderOwner int, selves []int) error {
	const group, everyone = 0o020, 0o002
	switch {
	case mode&everyone != 0 && mode&(fs.ModeSymlink|fs.ModeSticky) == 0, mode&everyone != 0 && mode.IsRegular():
		return fmt.Errorf("others can write to %s, so it is not used; run `chmod o-w` on it", path)
	case slices.Contains(selves, owner):
		return nil
	case folderMode&everyone == 0 && (owner == folderOwner || folderMode&group != 0):
		return nil
	}
	name := "uid " + strconv.Itoa(owner)
	if u, err := user.LookupId(strconv.Itoa(owner)); err == nil {
		name = u.Username
	}
	return fmt.Errorf("%s belongs to another user, %s, so it is not used; remove it, work in another folder", path, name)
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

func selves() []int {
	ids := []int{0, os.Getuid()}
	if invoker, err := strconv.Atoi(os.Getenv("SUDO_UID")); err == nil && os.Getuid() == 0 {
		ids = append(ids, invoker)
	}
	return ids
}
