// Package sealed keeps data that may hold secrets from one eetune to the next, for a short time.
//
// The data is encrypted in the user's cache. Its key is a file in a folder that lives in memory, where the system has one.
// So neither a backup nor a disk gives the data away, and a reboot destroys it.
package sealed

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/base/usercache"
)

// Lifetime is how long data can be read after it was written.
const Lifetime = time.Hour

// A Box is one place for data. Its name is a file name.
type Box string

// For returns the box of a purpose, such as the runs of one project.
func For(purpose string) Box { return Box(fmt.Sprintf("%.12x", sha256.Sum256([]byte(purpose)))) }

func folder() string { return usercache.Path("sealed") }

func (b Box) path() string { return filepath.Join(folder(), string(b)) }

func (b Box) keyPath() string {
	dir := os.TempDir()
	for _, inMemory := range []string{"/dev/shm", os.Getenv("XDG_RUNTIME_DIR")} {
		if info, err := os.Stat(inMemory); err == nil && (info.Mode()&os.ModeSticky != 0 || usercache.IsPrivate(inMemory)) {
			dir = inMemory
		}
	}
	return filepath.Join(dir, fmt.Sprintf("eetune-key-%d-%s", os.Geteuid(), b))
}

func newCipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Write replaces the data. Only a Read with the same circumstances gets it, and those are not stored.
func (b Box) Write(data, circumstances []byte) error {
	b.Remove()
	key := make([]byte, 32)
	rand.Read(key)
	aead, err := newCipher(key)
	if err != nil {
		return err
	} else if os.MkdirAll(folder(), 0o700) != nil || !usercache.IsPrivate(folder()) {
		return fmt.Errorf("%s is no private folder", folder())
	}
	// The data comes first, as it is by the data that a later eetune finds a key to remove.
	if err = writeNew(b.path(), aead.Seal(nil, nil, data, circumstances)); err == nil {
		err = writeNew(b.keyPath(), key)
	}
	if err != nil {
		b.Remove()
	}
	return err
}

// writeNew follows no link, and takes over no file, that another user has put in a shared folder.
func writeNew(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// Read returns nil unless the box has data that is whole, recent, and from these circumstances.
// It first empties every box whose time is over.
func (b Box) Read(circumstances []byte) []byte {
	if !usercache.IsPrivate(folder()) {
		return nil
	}
	boxes, _ := os.ReadDir(folder()) // one that cannot be listed cannot be read either
	for _, box := range boxes {
		if info, err := box.Info(); err == nil && time.Since(info.ModTime()).Abs() > Lifetime {
			Box(box.Name()).Remove()
		}
	}
	if info, err := os.Lstat(b.keyPath()); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	key, keyErr := os.ReadFile(b.keyPath())
	encrypted, dataErr := os.ReadFile(b.path())
	aead, err := newCipher(key)
	if errors.Join(keyErr, dataErr, err) != nil {
		return nil
	}
	data, _ := aead.Open(nil, nil, encrypted, circumstances) // which gives nil for other circumstances
	return data
}

// Remove destroys the data and its key.
func (b Box) Remove() {
	os.Remove(b.keyPath())
	os.Remove(b.path())
	os.Remove(folder()) // unless it holds another
}
