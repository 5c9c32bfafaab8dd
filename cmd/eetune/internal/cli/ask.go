package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/eetune/eetune/cmd/eetune/internal/report"
)

func interactive() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// await lets Ctrl-C end a read that cannot itself be cancelled.
func await(ctx context.Context, read func() (string, error)) (string, error) {
	type answer struct {
		text string
		err  error
	}
	answered := make(chan answer, 1)
	go func() {
		text, err := read()
		answered <- answer{text, err}
	}()
	select {
	case a := <-answered:
		return a.text, a.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

var errNoTerminal = errors.New("nothing was changed, as there is no terminal to ask on; pass --yes to go ahead")

// terminalUser is a [job.User].
type terminalUser struct {
	*app
	// detail is how a plan is shown, unless silent.
	detail report.Detail
	silent bool
}

func (a *app) user(detail report.Detail) terminalUser {
	detail.Profiles = a.verbose > 0
	return terminalUser{app: a, detail: detail}
}

func (terminalUser) Present() bool { return interactive() }

func (u terminalUser) Secret(ctx context.Context, prompt string) (secret string, err error) {
	u.progress.Pause(func() { secret, err = askSecret(ctx, prompt) })
	return secret, err
}

// show writes a plan. Beside JSON it goes to stderr, and only if someone will be asked.
func (u terminalUser) show(plan report.Run) {
	switch {
	case u.silent:
	case u.settings.Format == "text":
		u.out.Run(plan, u.detail)
		u.out.Say("")
	case !u.yes && interactive():
		report.NewTerminal(os.Stderr).Run(plan, u.detail)
	}
}

func (u terminalUser) Agree(ctx context.Context, plan report.Run, question string) error {
	u.show(plan)
	err := u.ask(ctx, question)
	u.changing.Store(err == nil)
	return err
}

func (u terminalUser) ask(ctx context.Context, question string) error {
	switch {
	case u.yes:
		return nil
	case !interactive():
		return errNoTerminal
	case u.stdout.failure != nil:
		return errors.New("nothing was changed, as the plan could not be shown")
	}
	fmt.Fprintf(os.Stderr, "%s [y/N] ", question)
	answer, _ := await(ctx, func() (string, error) { return bufio.NewReader(os.Stdin).ReadString('\n') })
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

// askSecret reads from the controlling terminal, without echo.
func askSecret(ctx context.Context, prompt string) (string, error) {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return "", fmt.Errorf("there is no terminal on which to ask for the %s; use a password file, or an inventory variable",
			prompt)
	}
	defer tty.Close()
	fd := int(tty.Fd())
	if state, err := term.GetState(fd); err == nil {
		defer term.Restore(fd, state) //nolint:errcheck // echo must come back after Ctrl-C too
	}
	fmt.Fprintf(tty, "%s: ", prompt)
	defer fmt.Fprintln(tty)
	return await(ctx, func() (string, error) {
		secret, err := term.ReadPassword(fd)
		return string(secret), err
	})
}
