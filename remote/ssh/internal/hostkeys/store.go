// Package hostkeys checks servers' keys against known_hosts files as OpenSSH does.
//
// It differs from x/crypto's knownhosts in what a fleet needs: a file is read
// once and indexed, a damaged line costs only that line, and keys can be added.
package hostkeys

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// A Host is a server, and the files that may know it.
type Host struct {
	Name        string
	Port        int
	Alias       string // HostKeyAlias, which stands for both name and port
	UserFiles   []string
	GlobalFiles []string
}

// names returns the host's name in known_hosts, with and without its port.
func (h Host) names() (full, bare string) {
	if h.Alias != "" {
		return strings.ToLower(h.Alias), strings.ToLower(h.Alias)
	}
	bare = strings.ToLower(h.Name)
	if h.Port == 22 {
		return bare, bare
	}
	return fmt.Sprintf("[%s]:%d", bare, h.Port), bare
}

// A Store caches files. Its zero value is ready, and it is safe for concurrent use.
type Store struct {
	mu    sync.Mutex
	files map[string]*file
}

type file struct {
	byName   map[string][]*entry
	patterns []*entry
	hashed   []*entry
	unhashed map[string][]*entry // the result of searching hashed, which is slow
	lines    int
}

type entry struct {
	marker   string // "", "@cert-authority" or "@revoked"
	key      ssh.PublicKey
	path     string
	line     int
	patterns []string
	mac      hash.Hash
	digest   []byte
}

// Lookup returns what the host's files say of it. An absent or unreadable file says nothing.
func (s *Store) Lookup(h Host) Known {
	s.mu.Lock()
	defer s.mu.Unlock()
	full, bare := h.names()
	k := Known{name: full, principal: bare}
	for _, path := range slices.Concat(h.UserFiles, h.GlobalFiles) {
		f := s.file(path)
		k.entries = append(k.entries, f.find(full)...)
		if full != bare {
			k.portless = append(k.portless, f.find(bare)...)
		}
	}
	return k
}

func (s *Store) file(path string) *file {
	if s.files[path] == nil {
		if s.files == nil {
			s.files = map[string]*file{}
		}
		text, _ := os.ReadFile(path)
		s.files[path] = parse(path, string(text))
	}
	return s.files[path]
}

func parse(path, text string) *file {
	f := &file{byName: map[string][]*entry{}, unhashed: map[string][]*entry{}}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		f.add(path, line)
	}
	return f
}

// add takes in one line, unless it is a comment or damaged.
func (f *file) add(path, line string) {
	f.lines++
	e := &entry{path: path, line: f.lines}
	fields := strings.Fields(line)
	if len(fields) > 0 && (fields[0] == "@cert-authority" || fields[0] == "@revoked") {
		e.marker, fields = fields[0], fields[1:]
	}
	if len(fields) < 3 || fields[0][0] == '#' || fields[0][0] == '@' {
		return
	}
	blob, err := base64.StdEncoding.DecodeString(fields[2])
	if err != nil {
		return
	}
	if e.key, err = ssh.ParsePublicKey(blob); err != nil {
		return
	}
	if hashed, ok := strings.CutPrefix(fields[0], "|1|"); ok {
		salt64, digest64, _ := strings.Cut(hashed, "|")
		salt, saltErr := base64.StdEncoding.DecodeString(salt64)
		if e.digest, err = base64.StdEncoding.DecodeString(digest64); err == nil && saltErr == nil {
			e.mac = hmac.New(sha1.New, salt)
			f.hashed = append(f.hashed, e)
		}
		return
	}
	names := strings.Split(strings.ToLower(fields[0]), ",")
	if strings.ContainsAny(fields[0], "*?!") {
		e.patterns = names
		f.patterns = append(f.patterns, e)
		return
	}
	for _, name := range names {
		f.byName[name] = append(f.byName[name], e)
	}
}

func (f *file) find(name string) []*entry {
	found, searched := f.unhashed[name]
	if !searched {
		text, sum := []byte(name), make([]byte, 0, sha1.Size)
		for _, e := range f.hashed {
			e.mac.Reset()
			e.mac.Write(text)
			if bytes.Equal(e.mac.Sum(sum), e.digest) {
				found = append(found, e)
			}
		}
		f.unhashed[name] = found
	}
	found = slices.Concat(found, f.byName[name])
	for _, e := range f.patterns {
		if Match(e.patterns, name) {
			found = append(found, e)
		}
	}
	return found
}

// Add records a key for a host that had none, in the first of its user's files.
// Even if that cannot be written, the key is known for the rest of the run.
func (s *Store) Add(h Host, key ssh.PublicKey, hashName bool) error {
	if len(h.UserFiles) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	path := h.UserFiles[0]
	name, _ := h.names()
	if slices.ContainsFunc(s.file(path).find(name), func(e *entry) bool { return e.marker == "" }) {
		return nil // another login got here first
	}
	text := " " + string(ssh.MarshalAuthorizedKey(plain(key)))
	if path != os.DevNull {
		s.file(path).add(path, name+text)
	}
	if hashName {
		name = knownhosts.HashHostname(name)
	}
	return appendLine(path, name+text)
}

func appendLine(path, line string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if info, err := f.Stat(); err == nil && info.Size() > 0 {
		last := make([]byte, 1)
		if _, err := f.ReadAt(last, info.Size()-1); err != nil || last[0] != '\n' {
			line = "\n" + line
		}
	}
	_, err = f.WriteString(line)
	return errors.Join(err, f.Close())
}
