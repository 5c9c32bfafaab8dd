package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eetune/eetune/remote/internal/words"
)

// A Container is a running container, entered with its engine's exec command.
type Container struct {
	Engine    string // docker or podman
	Exe       string // by default, Engine
	Name      string
	User      string
	ExtraArgs string // for the engine, ahead of "exec"
}

// Wrap returns a transport whose processes run in the container.
func (c Container) Wrap(t Transport) Transport { return &containerTransport{t, c} }

type containerTransport struct {
	Transport
	Container
}

func (w *containerTransport) Start(ctx context.Context, cmd Command) (Process, error) {
	if err := checkName("container", w.Name); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	extra, err := words.Split(w.ExtraArgs)
	if err != nil {
		return nil, fmt.Errorf("%w: cannot read ansible_%s_extra_args: %w", ErrUnreachable, w.Engine, err)
	}
	exe := cmp.Or(w.Exe, w.Engine)
	options := []string{"exec", "-i"}
	if cmd.TTY {
		options = append(options, "-t")
	}
	if w.User != "" {
		options = append(options, "-u", w.User)
	}
	cmd.Args = slices.Concat([]string{exe}, extra, options, []string{w.Name}, withReadyLine(cmd.Args))
	p, _, err := startUntilReady(ctx, w.Transport, cmd, nil)
	r, refused := errors.AsType[*earlyExit](err)
	switch {
	case !refused:
		return p, err
	case r.mentions("no such container", "is not running", "state improper"):
		return nil, fmt.Errorf("%w: the container %q is unknown or stopped; %s ps lists those that run",
			ErrUnreachable, w.Name, exe)
	}
	return nil, fmt.Errorf("%w: cannot enter the container %q (%s); check that %s exec works for this user",
		ErrUnreachable, w.Name, r.Error(), exe)
}

// A Chroot is a folder that holds a system.
type Chroot struct {
	Exe string // by default, chroot
	Dir string
}

// Wrap returns a transport whose processes have the folder as their root.
func (c Chroot) Wrap(t Transport) Transport { return &chrootTransport{t, c} }

type chrootTransport struct {
	Transport
	Chroot
}

func (w *chrootTransport) Start(ctx context.Context, cmd Command) (Process, error) {
	if err := checkName("folder", w.Dir); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	cmd.Args = slices.Concat([]string{cmp.Or(w.Exe, "chroot"), w.Dir}, withReadyLine(cmd.Args))
	p, _, err := startUntilReady(ctx, w.Transport, cmd, nil)
	r, refused := errors.AsType[*earlyExit](err)
	switch {
	case !refused:
		return p, err
	case r.mentions("operation not permitted"):
		return nil, fmt.Errorf("%w: only root can enter the chroot %q; run as root", ErrBecome, w.Dir)
	}
	return nil, fmt.Errorf("%w: cannot enter the chroot %q (%s); check that it is a folder that holds %s",
		ErrUnreachable, w.Dir, r.Error(), shellPath)
}
