package ansible

import (
	"os"
	"path/filepath"
	"syscall"
)

// A Secret prints as stars.
type Secret string

func (Secret) String() string { return "***" }

// MarshalText implements [encoding.TextMarshaler].
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// File returns a password file that can be read once, and that keeps the secret
// off the disk. It is a named pipe, as Ansible resolves /dev/fd/N to a name that it cannot open.
func (s Secret) File() (path string, remove func(), err error) {
	dir, err := os.MkdirTemp("", "eetune-")
	if err != nil {
		return "", nil, err
	}
	path = filepath.Join(dir, "password")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		os.Remove(dir)
		return "", nil, err
	}
	served := make(chan struct{})
	go func() {
		defer close(served)
		if pipe, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil { // waits for the reader
			_, _ = pipe.WriteString(string(s))
			pipe.Close()
		}
	}()
	return path, func() {
		if reader, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
			<-served
			reader.Close()
		}
		os.RemoveAll(dir)
	}, nil
}
