// Package usercache finds eetune's folder in the user's cache.
package usercache

import (
	"os"
	"path/filepath"
	"syscall"
)

// Path returns a path in that folder. Without a cache, it is one at which nothing can be written.
func Path(name string) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.DevNull
	}
	return filepath.Join(cache, "eetune", name)
}

// IsPrivate reports whether a folder is this user's, and closed to all others.
func IsPrivate(folder string) bool {
	info, err := os.Lstat(folder)
	return err == nil && info.Mode() == os.ModeDir|0o700 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
