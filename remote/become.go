package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/eetune/eetune/remote/internal/secret"
	"github.com/eetune/eetune/remote/internal/words"
)

// Become changes user as Ansible's become plugins do. Empty fields take
// Ansible's defaults: sudo, to root.
type Become struct {
	Method   string // sudo, doas or su
	User     string
	Exe      string // may be several words, such as "sudo su -"
	Flags    string
	Password *Password
	// Prompt is a regular expression for a password prompt that eetune would not know (prompt_l10n).
	Prompt string
	// Dir is entered before the method runs (sudo_chdir).
	Dir string
	// Around, if set, builds the method's whole command line around a command, in place of Exe, Flags and Dir.
	Around func(command string) string
}

// Wrap returns a transport whose processes run as b.User.
func (b Become) Wrap(t Transport) Transport {
	b.Method = cmp.Or(b.Method[strings.LastIndexByte(b.Method, '.')+1:], "sudo") // without its collection
	b.User = cmp.Or(b.User, "root")
	w := &becomeTransport{Transport: t, Become: b}
	w.needsTTY.Store(b.Password != nil && b.Method != "sudo")
	return w
}

type becomeTransport struct {
	Transport
	Become
	needsTTY atomic.Bool
}

var errNoPassword = errors.New("no password was given")

func (w *becomeTransport) Start(ctx context.Context, cmd Command) (Process, error) {
	// pam_faillock also counts a prompt that gets no answer, so a password that cannot be sent must draw none.
	var withheld, err error
	if w.Password != nil {
		withheld = w.Password.Withheld(w.Transport)
	}
	if cmd.Args, err = w.command(withReadyLine(cmd.Args), w.Password != nil && withheld == nil); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBecome, err)
	}
	if w.Dir != "" {
		cmd.Args = []string{shellPath, "-c", "cd " + words.Quote(w.Dir) + " && exec " + words.Join(cmd.Args)}
	}
	cmd.TTY = cmd.TTY || w.needsTTY.Load()
	p, err := w.authenticate(ctx, cmd)
	if r, ok := errors.AsType[*earlyExit](err); ok && !cmd.TTY && r.mentions("tty", "terminal") {
		cmd.TTY = true
		if p, err = w.authenticate(ctx, cmd); err == nil {
			w.needsTTY.Store(true)
		}
	}
	if r, ok := errors.AsType[*earlyExit](err); ok && withheld != nil && r.wantsPassword() {
		err = withheld
	}
	return p, w.explain(err)
}

// authenticate starts cmd and answers its prompt, at most once.
func (w *becomeTransport) authenticate(ctx context.Context, cmd Command) (Process, error) {
	var report func(secret.Outcome)
	p, _, err := startUntilReady(ctx, w.Transport, cmd, func(p Process, output string) (bool, error) {
		switch {
		case !w.isPrompt(output):
			return false, nil
		case w.Password == nil:
			return false, errNoPassword
		case report != nil:
			return false, secret.ErrRejected
		}
		text, reportOutcome, err := w.Password.Borrow(ctx, w.Transport)
		if err != nil {
			return false, err
		}
		report = reportOutcome
		_, _ = io.WriteString(p, text+"\n") // a failed write shows as the end of the process
		return true, nil
	})
	if err != nil && ctx.Err() != nil {
		err = interruption(ctx)
	}
	r, refused := errors.AsType[*earlyExit](err)
	if report == nil {
		return p, err
	}
	if refused {
		r.output = w.Password.Scrub(r.output)
	}
	switch {
	case err == nil, refused && r.passedAuthentication():
		report(secret.Accepted)
	case refused:
		report(secret.Rejected)
		err = fmt.Errorf("%w (%s)", secret.ErrRejected, r.Error())
	case errors.Is(err, secret.ErrRejected):
		report(secret.Rejected)
	default:
		report(secret.Unknown)
		err = fmt.Errorf("%w (%w)", err, ErrPasswordUnanswered)
	}
	return p, err
}

// passedAuthentication reports whether the method took the password, and then refused for another reason.
func (r *earlyExit) passedAuthentication() bool {
	return mentions(r.afterPrompt, "not in the sudoers", "not allowed to", "may not run", "can't do that",
		"currently not available") &&
		!mentions(r.afterPrompt, "incorrect", "authentication fail", "try again")
}

// wantsPassword reports whether a method that was told not to prompt would have done so.
func (r *earlyExit) wantsPassword() bool {
	return r.mentions("password is required", "authentication required", "authentication is required", "authorization required")
}

func (w *becomeTransport) isPrompt(output string) bool {
	if w.Prompt != "" {
		if matched, _ := regexp.MatchString(w.Prompt, output); matched { // command has checked the syntax
			return true
		}
	}
	return secret.IsPrompt(output)
}

func (w *becomeTransport) explain(err error) error {
	r, refused := errors.AsType[*earlyExit](err)
	switch {
	case errors.Is(err, errNoPassword), refused && w.Password == nil && r.wantsPassword():
		return fmt.Errorf("%w: %s wants a password; give it with -K or ansible_become_password, "+
			"or allow this user to become %s without one", ErrBecome, w.Method, w.User)
	case errors.Is(err, secret.ErrRejected), errors.Is(err, secret.ErrWithheld), errors.Is(err, secret.ErrMultiline):
		return fmt.Errorf("%w: %w; check the %s password given with -K or ansible_become_password", ErrBecome, err, w.Method)
	case refused:
		return fmt.Errorf("%w: %s; check that %s is installed and lets this user run %s as %s",
			ErrBecome, r.Error(), w.Method, shellPath, w.User)
	}
	return err
}

// command returns the arguments that run args as the other user.
func (w *becomeTransport) command(args []string, mayPrompt bool) ([]string, error) {
	if _, err := regexp.Compile(w.Prompt); err != nil {
		return nil, fmt.Errorf("cannot read ansible_%s_prompt_l10n: %w", w.Method, err)
	}
	if w.Around != nil {
		return []string{shellPath, "-c", w.Around(words.Join(args))}, nil
	}
	exe, err := words.Split(cmp.Or(strings.TrimSpace(w.Exe), w.Method))
	if err != nil {
		return nil, fmt.Errorf("cannot read ansible_become_exe: %w", err)
	}
	flags, err := words.Split(w.Flags)
	if err != nil {
		return nil, fmt.Errorf("cannot read ansible_become_flags: %w", err)
	}
	if err := checkName("user", w.User); err != nil {
		return nil, err
	}
	switch w.Method {
	case "sudo":
		if w.Flags == "" {
			flags = []string{"-H", "-S", "-n"}
		}
		if mayPrompt {
			flags = append(interactive(flags), "-p", "[sudo via eetune] password:")
		} else if w.Password != nil {
			flags = append(interactive(flags), "-n")
		}
		return slices.Concat(exe, flags, []string{"-u", w.User}, args), nil
	case "doas":
		if !mayPrompt && !slices.Contains(flags, "-n") {
			flags = append(flags, "-n")
		}
		return slices.Concat(exe, flags, []string{"-u", w.User}, args), nil
	case "su":
		return slices.Concat(exe, flags, []string{w.User, "-c", words.Join(args)}), nil
	}
	return nil, fmt.Errorf("the method %q is not supported; set ansible_become_method to sudo, doas or su", w.Method)
}

var bundledN = regexp.MustCompile(`^(-\w*)n`)

// interactive takes -n out of sudo's flags.
func interactive(flags []string) []string {
	var kept []string
	for _, flag := range flags {
		if flag != "-n" && flag != "--non-interactive" {
			kept = append(kept, bundledN.ReplaceAllString(flag, "$1"))
		}
	}
	return kept
}

// checkName refuses a name that a program would take for an option, or that
// cannot pass through csh.
func checkName(kind, name string) error {
	if name == "" || name[0] == '-' || strings.ContainsAny(name, "\x00\n") {
		return fmt.Errorf("%q is not a valid %s name; correct it in the inventory", name, kind)
	}
	return nil
}
