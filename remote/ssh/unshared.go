package ssh

import (
	"bytes"
	"context"
	"io"
	"os"
	"sync/atomic"

	"github.com/eetune/eetune/remote"
	"github.com/eetune/eetune/remote/internal/child"
	"github.com/eetune/eetune/remote/internal/words"
)

// startWithLogin runs a process over a login of its own, for an ssh_executable that cannot share one.
func (s *system) startWithLogin(ctx context.Context, c remote.Command) (*child.Process, error) {
	dir, err := socketDir()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	args := s.loginArguments("none", "-o", "ControlMaster=no", "-o", "RequestTTY=no")
	if c.TTY {
		args, c.Stderr = append(args, "-tt"), nil // on a terminal, stderr has only ssh's own words
	}
	output := &loginMark{next: c.Stdout}
	cmd := s.command(s.options.executable(), append(args, s.options.Host, output.before(words.Join(c.Args)))...)
	cmd.Stdout, cmd.Stderr = output, c.Stderr
	p, err := s.logIn(ctx, cmd, dir, output.seen.Load)
	if err != nil {
		if p != nil {
			p.Stop()
		}
		return nil, classify(ctx, err)
	}
	return p, nil
}

// A loginMark finds the line by which a command shows that ssh has logged in, and passes on all other output.
type loginMark struct {
	next io.Writer
	seen atomic.Bool
	held []byte // what may be the start of the line
}

const markText = "eetune-logged-in"

// before returns a command line, for any login shell, that prints the line and goes on to command.
// The quotes keep a wrapper that echoes its arguments from printing the mark.
func (*loginMark) before(command string) string {
	return "echo " + markText[:1] + "'" + markText[1:] + "'; " + command
}

func (m *loginMark) Write(p []byte) (int, error) {
	if m.seen.Load() {
		return m.next.Write(p)
	}
	all := append(m.held, p...) //nolint:gocritic // held is replaced below
	start := bytes.Index(all, []byte(markText))
	if start < 0 {
		start = max(0, len(all)-len(markText))
	}
	pass := all[:start:start]
	if line, rest, found := bytes.Cut(all[start:], []byte("\n")); found && bytes.HasPrefix(line, []byte(markText)) {
		pass = append(pass, rest...)
		defer m.seen.Store(true)
	}
	m.held = all[start:]
	_, err := m.next.Write(pass)
	return len(p), err
}
