// Package rewrite gives a file on the controller new contents, and changes nothing else about it.
//
// A new file is renamed into place wherever it can be given all that the old one has: its owner, group, mode,
// ACL and extended attributes. Otherwise the old file is written over, which keeps those, and its hard links.
package rewrite

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// File writes data to path. A symbolic link stays one. The mode is only for a file that does not exist yet.
func File(path string, data []byte, mode os.FileMode) error {
	pending, err := Prepare(path, data, mode)
	if err != nil {
		return err
	}
	defer pending.Close()
	return pending.Commit()
}

// A Pending is a write that has not touched its file yet.
type Pending struct {
	// One of these is set: the file that takes the old one's place, or the old one with what to write over it.
	replacement *renameio.PendingFile
	old         *os.File
	data        []byte
}

// Prepare does all of [File] that can be done without changing the file.
func Prepare(path string, data []byte, mode os.FileMode) (*Pending, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Lstat(path); err != nil {
			return replacement(path, data, mode, nil)
		}
	} else if err != nil {
		return nil, err
	} else if target, err := filepath.EvalSymlinks(path); err == nil && info.Mode().IsRegular() &&
		info.Sys().(*syscall.Stat_t).Nlink == 1 {
		likeOld := func(file *os.File) error { return copyMetadata(target, info, file) }
		if pending, err := replacement(target, data, 0o600, likeOld); !errors.Is(err, errNotAlike) &&
			!errors.Is(err, fs.ErrPermission) {
			return pending, err
		}
	}
	old, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, mode)
	if err != nil {
		return nil, err
	}
	return &Pending{old: old, data: data}, nil
}

var errNotAlike = errors.New("a new file cannot be made like the old one")

func replacement(path string, data []byte, mode os.FileMode, adjust func(*os.File) error) (*Pending, error) {
	file, err := renameio.NewPendingFile(path, renameio.WithPermissions(mode))
	if err != nil {
		return nil, err
	}
	pending := &Pending{replacement: file}
	if _, err = file.Write(data); err == nil && adjust != nil && adjust(file.File) != nil {
		err = errNotAlike
	}
	if err == nil {
		err = file.Sync()
	}
	if err != nil {
		pending.Close()
		return nil, err
	}
	return pending, nil
}

// copyMetadata sets the mode last. Until the ACL is there, its bits for the group would grant what only the ACL's users have.
func copyMetadata(path string, info fs.FileInfo, to *os.File) error {
	owner := info.Sys().(*syscall.Stat_t)
	if err := to.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
		return err
	}
	if err := copyAttributes(path, to); err != nil {
		return err
	}
	return to.Chmod(info.Mode())
}

// Commit changes the file.
func (p *Pending) Commit() error {
	if p.replacement != nil {
		return p.replacement.CloseAtomicallyReplace()
	}
	info, err := p.old.Stat()
	if err != nil || !info.Mode().IsRegular() { // such as /dev/stdout
		_, err := p.old.Write(p.data)
		return err
	}
	// One write covers all of the old text, so that a kill before the truncation leaves only blank lines.
	padding := bytes.Repeat([]byte("\n"), max(int(info.Size())-len(p.data), 0))
	if _, err := p.old.Write(append(bytes.Clone(p.data), padding...)); err != nil {
		return err
	}
	return errors.Join(p.old.Truncate(int64(len(p.data))), p.old.Sync())
}

// Close gives up a write that was not committed.
func (p *Pending) Close() {
	if p.replacement != nil {
		_ = p.replacement.Cleanup() // it fails only if the temporary file is gone already
	} else {
		p.old.Close()
	}
}
