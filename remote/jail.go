package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
)

// A Jail is a running FreeBSD jail, entered from its host with jexec.
type Jail struct {
	Name string
	// User is looked up in the jail, whose login.conf then applies. Without it,
	// limits are inherited from the host.
	User string
	// Iocage says that Name is iocage's name for the jail.
	Iocage bool
	// ByHostname enters as sshjail does: Name is the jail's name or host name,
	// and jailme is preferred to jexec.
	ByHostname bool
}

// Wrap returns a transport whose processes run in the jail. Those of t must run as root.
func (j Jail) Wrap(t Transport) Transport { return &jailTransport{Transport: t, Jail: j} }

type jailTransport struct {
	Transport
	Jail
	prefix atomic.Pointer[[]string] // once looked up
}

func (w *jailTransport) Start(ctx context.Context, cmd Command) (Process, error) {
	if w.prefix.Load() == nil {
		prefix, err := w.lookUp(ctx)
		if err != nil {
			return nil, err
		}
		w.prefix.Store(&prefix)
	}
	cmd.Args = slices.Concat(*w.prefix.Load(), withReadyLine(cmd.Args))
	p, _, err := startUntilReady(ctx, w.Transport, cmd, nil)
	r, refused := errors.AsType[*earlyExit](err)
	switch {
	case !refused:
		return p, err
	case r.mentions("jexec: jail ") && r.mentions("not found"):
		return nil, w.notRunning()
	case r.mentions("operation not permitted"):
		return nil, fmt.Errorf("%w: only root can enter the jail %q; run as root on its host, or become root there",
			ErrBecome, w.Name)
	}
	return nil, fmt.Errorf("%w: cannot enter the jail %q (%s); check that jexec works on its host",
		ErrUnreachable, w.Name, r.Error())
}

func (w *jailTransport) notRunning() error {
	return fmt.Errorf("%w: the jail %q is unknown or stopped; jls lists those that run", ErrUnreachable, w.Name)
}

// lookUp returns the command that enters the jail.
func (w *jailTransport) lookUp(ctx context.Context) ([]string, error) {
	if err := checkName("jail", w.Name); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	id := w.Name
	switch {
	case w.Iocage:
		uuid, err := w.ask(ctx, "iocage get host_hostuuid "+Quote(w.Name))
		if err != nil {
			return nil, err
		}
		id = "ioc-" + strings.ReplaceAll(strings.TrimSpace(uuid), ".", "_")
	case w.ByHostname:
		list, err := w.ask(ctx, "jls jid name host.hostname && { command -v jailme || :; }")
		if err != nil {
			return nil, err
		}
		if id = findJail(list, w.Name); id == "" {
			return nil, w.notRunning()
		}
		if strings.HasSuffix(list, "/jailme\n") && w.User == "" {
			return []string{"jailme", id}, nil
		}
	}
	if w.User != "" {
		return []string{"jexec", "-U", w.User, id}, nil
	}
	return []string{"jexec", id}, nil
}

func (w *jailTransport) ask(ctx context.Context, script string) (string, error) {
	result, err := Shell(w.Transport).Run(ctx, Script{Text: script})
	if err == nil && result.Status != 0 {
		why := earlyExit{output: string(result.Stdout) + string(result.Stderr)}
		err = fmt.Errorf("%w: cannot look up the jail %q (%s); check its name and its host", ErrUnreachable, w.Name, why.Error())
	}
	return string(result.Stdout), err
}

// findJail returns the jid of the first line "jid name hostname" that has name in either place.
func findJail(list, name string) string {
	for line := range strings.Lines(list) {
		jid, names, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if strings.HasPrefix(names, name+" ") || strings.HasSuffix(names, " "+name) {
			return jid
		}
	}
	return ""
}

// Jails returns the names of the jails that run on a FreeBSD host.
func Jails(ctx context.Context, r Runner) ([]string, error) {
	out, err := Output(ctx, r, Script{Text: "jls name"})
	if err != nil {
		return nil, fmt.Errorf("list jails: %w", err)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' }), nil
}
