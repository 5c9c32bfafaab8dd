package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/route"
	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident"
	"github.com/eetune/eetune/remote"
)

// A shell has passed become, and has yet to start Python.
type shell struct {
	*resident.Shell
	login *login
	key   residentKey
}

func (s *shell) close() {
	if s != nil {
		s.Close()
		s.login.users.Done()
	}
}

// spareShell shows that become works, where no resident has shown it yet. The result is nil if one has.
func (l *login) spareShell(key residentKey) (*shell, error) {
	l.mu.Lock()
	retired, why, shown := l.retired, l.refusal(key), false
	for k, s := range l.residents {
		shown = shown || k.run == key.run && k.become == key.become && s.usable()
	}
	if !retired {
		l.users.Add(1)
		defer l.users.Done()
	}
	l.mu.Unlock()
	switch {
	case retired:
		return nil, errLoginEnded
	case why != "":
		return nil, why
	case shown:
		return nil, nil
	}
	return l.startShell(key)
}

// startShell must be called by one of the login's users.
func (l *login) startShell(key residentKey) (*shell, error) {
	t, method := l.transport(), "the shell"
	if key.become != "" {
		become, err := parseBecome(key.become)
		if err != nil {
			return nil, err
		}
		// Each start has a password of its own, as Ansible tries one for each task whatever became of the last.
		t, method = new(route.Connector).Become(become.Escalation, become.User).Wrap(t), become.Method
	}
	ctx, cancel := context.WithTimeout(context.Background(), l.timeout()+2*time.Second) // Ansible's own wait for become
	defer cancel()
	sh, err := resident.StartShell(ctx, t)
	switch {
	case err == nil:
		l.users.Add(1)
		return &shell{sh, l, key}, nil
	case errors.Is(err, remote.ErrPasswordRejected): // Ansible's own try would be a second failure on the account
		return nil, failed(fmt.Sprintf("Incorrect %s password", method))
	case errors.Is(err, remote.ErrLost):
		l.retire()
		return nil, errLoginEnded
	case ctx.Err() != nil && l.spec.Kind() == "ssh":
		err = fmt.Errorf("%w; see whether the host is busy, or sshd's MaxSessions is below %d", err, maxResidents)
	}
	return nil, l.refuse(residentKey{run: key.run, become: key.become}, fmt.Sprintf("%s did not start: %v", method, err))
}

func (l *login) startPython(key residentKey, sh *shell) (*resident.Resident, error) {
	defer l.users.Done() // for the shell
	ctx, cancel := context.WithTimeout(context.Background(), l.silence())
	defer cancel()
	r, err := sh.Start(ctx, key.python, l.route.User, l.silence())
	switch {
	case errors.Is(err, remote.ErrLost):
		l.retire()
		return nil, errLoginEnded
	case err != nil:
		return nil, l.refuse(key, "Python did not start: "+err.Error())
	}
	return r, nil
}

// silence is how long a host may stay silent. It is longer than Ansible's timeout, as
// ssh outlives a short break in the network, such as a task may cause.
func (l *login) silence() time.Duration { return max(3*l.timeout(), 9*time.Second) }

// transport adds what the connection plugins do ahead of each command.
func (l *login) transport() remote.Transport {
	switch {
	case l.spec.Directory != "":
		return &prefixed{l.route.Login, "cd " + remote.Quote(l.spec.Directory)}
	case l.route.Jail != "" && needsNoQuotes.MatchString(l.route.User):
		return &prefixed{l.route.Login, "HOME=~" + l.route.User + " && export HOME"}
	}
	return l.route.Login
}

// A prefixed transport runs a line of shell ahead of each command.
type prefixed struct {
	remote.Transport
	line string
}

func (p *prefixed) Start(ctx context.Context, cmd remote.Command) (remote.Process, error) {
	cmd.Args = append([]string{"/bin/sh", "-c", p.line + ` && exec "$@"`, "sh"}, cmd.Args...)
	return p.Transport.Start(ctx, cmd)
}

func parseBecome(text string) (spec becomeSpec, _ error) {
	if err := json.Unmarshal([]byte(text), &spec); err != nil {
		return spec, plain("eetune cannot read the become settings: " + err.Error())
	}
	spec.Runs = true
	if err := route.CheckBecome(spec.Escalation); err != nil {
		return spec, plain("eetune cannot pass become: " + err.Error())
	}
	// Ansible pastes these into a command line, and eetune runs them as words.
	if strings.ContainsAny(spec.Exe+spec.Flags+spec.User, "$`;|&<>~*?()") || strings.Contains(strings.SplitN(spec.Exe, " ", 2)[0], "=") {
		return spec, plain("become's exe, flags or user hold shell syntax")
	}
	return spec, nil
}
