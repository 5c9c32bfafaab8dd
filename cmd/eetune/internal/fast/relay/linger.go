package relay

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/base/usercache"
	"github.com/eetune/eetune/cmd/eetune/internal/fast/frame"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// controls are what eetune itself asks of a lingering relay.
var controls = map[string]func(*relay, *request) result.Lingering{
	"status": func(r *relay, _ *request) result.Lingering { return r.describe() },
	"stop": func(r *relay, _ *request) result.Lingering {
		described := r.describe()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.linger = 0 // so it ends as soon as it has no run
		return described
	},
	"begin": func(r *relay, req *request) result.Lingering {
		r.runOf(req.Run)
		r.mu.Lock()
		r.linger = req.Linger
		r.mu.Unlock()
		return r.describe()
	},
}

func (r *relay) describe() result.Lingering {
	described := result.Lingering{Hosts: []string{}}
	described.Folder, _ = os.Getwd()
	r.logins.each(func(l *login, names []string) {
		if !l.isRetired() {
			described.Hosts = append(described.Hosts, names...)
		}
	})
	slices.Sort(described.Hosts)
	described.Hosts = slices.Compact(described.Hosts)
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.runs) == 0 {
		described.Until = r.idleSince.Add(r.linger).Round(time.Second)
	}
	return described
}

func recordsDir() string { return usercache.Path("linger") }

// A ProxyCommand may read any other variable, as AWS_PROFILE.
var meansNothingToSSH = regexp.MustCompile(`^(_\w*|OLDPWD|SHLVL|ANSIBLE_\w+|EETUNE_\w+)=`)

// lingerRecord returns the link that names a lingering relay's socket. Runs share
// a relay only if they have the same eetune, and would give ssh the same surroundings.
func lingerRecord(s settings) string {
	folder, _ := os.Getwd()
	parts := []any{folder, s.SystemSSH, os.Getuid()}
	if self, err := os.Executable(); err == nil {
		if info, err := os.Stat(self); err == nil {
			parts = append(parts, self, info.Size(), info.ModTime())
		}
	}
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		if !meansNothingToSSH.MatchString(variable) {
			parts = append(parts, variable)
		}
	}
	text, _ := json.Marshal(parts)
	return filepath.Join(recordsDir(), fmt.Sprintf("%.16x", sha256.Sum256(text)))
}

func writeRecord(record, address string) error {
	os.Remove(record)
	return errors.Join(os.MkdirAll(recordsDir(), 0o700), os.Symlink(address, record))
}

// ask trusts no socket but this user's, as anyone may take the name of a folder in /tmp that has gone.
func ask(address string, req request) (answer result.Lingering, _ error) {
	if !usercache.IsPrivate(filepath.Dir(address)) {
		return answer, os.ErrNotExist
	}
	socket, err := net.Dial("unix", address)
	if err != nil {
		return answer, err
	}
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(5 * time.Second))
	if _, err = socket.Write(frame.Append(nil, req, nil)); err == nil {
		_, err = frame.Read(socket, &answer, limits)
	}
	return answer, err
}

// List returns this user's lingering relays.
func List() []result.Lingering { return askAll("status") }

// Disconnect ends this user's lingering relays, and returns them as they were. One that serves a run ends with it.
func Disconnect() []result.Lingering { return askAll("stop") }

func askAll(op string) []result.Lingering {
	answers := []result.Lingering{}
	records, _ := os.ReadDir(recordsDir())
	for _, entry := range records {
		record := filepath.Join(recordsDir(), entry.Name())
		address, _ := os.Readlink(record)
		answer, err := ask(address, request{Op: op})
		if err == nil {
			answers = append(answers, answer)
		}
		if err == nil && op == "stop" || errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
			os.Remove(record)
		}
	}
	return answers
}
