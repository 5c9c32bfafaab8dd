package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/route"
	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
	"github.com/eetune/eetune/remote"
)

const errNoSession = plain("sshd's MaxSessions allows too few sessions")

// launch starts a Python inside the command line that Ansible would have run a module in.
func (l *login) launch(ctx context.Context, key residentKey, willBeKept bool) (*resident.Candidate, error) {
	launch := resident.Launch{Python: key.python.line, NeverPrompts: neverPrompts(key), WillBeKept: willBeKept}
	if key.become != "" {
		spec := key.becomeSpec()
		// Each start has a password of its own, as Ansible tries one for each task whatever became of the last.
		become := new(route.Connector).Become(spec.Escalation, spec.User)
		if !key.leavesBecomeToRelay() {
			become.Around = key.shape.around
		} else if strings.ContainsAny(spec.Exe+spec.Flags+spec.User, "$`;|&<>~*?()") ||
			strings.Contains(strings.SplitN(spec.Exe, " ", 2)[0], "=") {
			return nil, errors.New("become's exe, flags or user hold shell syntax")
		}
		launch.Wrap = become.Wrap
	} else if key.shape != (shape{}) {
		launch.Wrap = func(t remote.Transport) remote.Transport { return &shaped{t, key.shape} }
	}
	return resident.Start(ctx, l.transport(), launch)
}

// explain says what is to become of a task whose resident did not start, and remembers a failure that would repeat.
func (l *login) explain(ctx context.Context, key residentKey, err error) error {
	method := "the shell"
	if key.become != "" {
		method = key.becomeSpec().Method
	}
	switch {
	case errors.Is(err, remote.ErrPasswordRejected): // Ansible's own try would be a second failure on the account
		return failed(fmt.Sprintf("Incorrect %s password", method))
	case errors.Is(err, remote.ErrPasswordUnanswered) && errors.Is(err, remote.ErrLost): // and so might any further try here
		return err
	case errors.Is(err, remote.ErrPasswordUnanswered):
		return failed(fmt.Sprintf("%s: %v; see whether the host reaches its directory server", method, err))
	case errors.Is(err, remote.ErrLost) && l.stillWorks(ctx):
		return l.refuse(residentKey{}, string(errNoSession))
	case errors.Is(err, remote.ErrLost):
		l.retire()
		return errLoginEnded
	case errors.Is(err, resident.ErrNoPython):
		return l.refuse(key, err.Error())
	}
	key.python = python{}
	return l.refuse(key, fmt.Sprintf("%s did not start: %v", method, err))
}

// stillWorks tells a session that the server has refused from a connection that has ended.
func (l *login) stillWorks(ctx context.Context) bool {
	l.mu.Lock()
	helper := l.residents[l.helper()]
	l.mu.Unlock()
	return helper != nil && helper.isStarted() && helper.err == nil && answers(ctx, helper.resident) &&
		(l.master == nil || l.master.dialer.HasMaster(ctx, l.master.options))
}

func (k residentKey) becomeSpec() (spec becomeSpec) {
	_ = json.Unmarshal([]byte(k.become), &spec) // become then fails, for want of a method
	return spec
}

func becomesRoot(key residentKey) bool {
	return slices.Contains([]string{"", "root"}, key.becomeSpec().User)
}

// neverPrompts reports whether become has been told to fail where it would ask for a password.
func neverPrompts(key residentKey) bool {
	spec := key.becomeSpec()
	return key.become == "" ||
		spec.Method != "su" && spec.Password == "" && slices.Contains(strings.Fields(key.shape.Before), "-n")
}

// transport adds what the connection plugins do ahead of each command.
func (l *login) transport() remote.Transport {
	switch {
	case l.spec.Directory != "":
		return remote.LocalIn(l.spec.Directory)
	case l.route.Jail != "" && needsNoQuotes.MatchString(l.route.User):
		return &shaped{l.route.Login, shape{Before: "HOME=~" + l.route.User + " && export HOME && exec "}}
	}
	return l.route.Login
}

// A shaped transport runs each command within a line of shell.
type shaped struct {
	remote.Transport
	shape shape
}

func (s *shaped) Start(ctx context.Context, cmd remote.Command) (remote.Process, error) {
	words := make([]string, len(cmd.Args))
	for i, word := range cmd.Args {
		words[i] = remote.Quote(word)
	}
	cmd.Args = []string{"/bin/sh", "-c", s.shape.around(strings.Join(words, " "))}
	return s.Transport.Start(ctx, cmd)
}
