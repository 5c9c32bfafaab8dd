package ssh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	gossh "golang.org/x/crypto/ssh"

	"github.com/eetune/eetune/remote/internal/secret"
	"github.com/eetune/eetune/remote/internal/words"
)

// nextMethod chooses how to authenticate next, in ssh_config's order.
func (l *login) nextMethod(state *gossh.ClientAuthContext) (gossh.AuthMethod, error) {
	if l.fatal != nil {
		return nil, worded{l.fatal}
	}
	l.offered = state.AllowedMethods
	l.mu.Lock()
	sent := l.report != nil
	l.mu.Unlock()
	passed := slices.ContainsFunc(state.PartialSuccessMethods, func(method string) bool { return method != "publickey" })
	if sent && !passed {
		return nil, worded{passwordError(secret.ErrRejected)}
	}
	// As in OpenSSH, no password goes to a host whose key has changed.
	mayType := l.options.givesPassword() && !sent && !l.changedKey && !l.config.on("batchmode") &&
		l.config.number("numberofpasswordprompts") > 0
	interactive := l.config.on("kbdinteractiveauthentication") && l.config.get("challengeresponseauthentication") != "no"

	for _, method := range l.config.methods() {
		switch {
		case !slices.Contains(state.AllowedMethods, method), slices.Contains(state.TriedMethods, method):
		case method == "publickey" && l.config.on("pubkeyauthentication"):
			// Only one publickey method is ever tried, so it holds every key.
			if signers := l.signers(); len(signers) > 0 {
				return gossh.PublicKeys(signers...), nil
			}
		case method == "keyboard-interactive" && mayType && interactive:
			return gossh.KeyboardInteractive(l.answer), nil
		case method == "password" && mayType && l.config.on("passwordauthentication"):
			return gossh.PasswordCallback(l.password), nil
		}
	}
	return nil, worded{l.refusal()}
}

func passwordError(err error) error {
	return fmt.Errorf("%w; check the SSH password given with -k or ansible_password", err)
}

func (l *login) answer(_, _ string, questions []string, _ []bool) ([]string, error) {
	if len(questions) == 0 {
		return nil, nil
	}
	if len(questions) > 1 || !l.options.answers(questions[0]) {
		l.fatal = unanswerable(strings.Join(questions, " "))
		return nil, l.fatal
	}
	text, err := l.password()
	return []string{text}, err
}

func unanswerable(question string) error {
	return fmt.Errorf("the login asks %q, to which there is no answer here; "+
		"use a key, set sshpass_prompt, or open the ControlMaster that Ansible uses", words.Excerpt(question))
}

// password hands out the password, once for each login.
func (l *login) password() (text string, err error) {
	l.mu.Lock()
	again := l.report != nil
	l.mu.Unlock()
	var report func(secret.Outcome)
	if again {
		err = secret.ErrRejected
	} else {
		l.untimed(func() { text, report, err = l.options.Password.Borrow(l.ctx, l.config.account()) })
	}
	if err != nil {
		l.fatal = passwordError(err)
		return "", l.fatal
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.abandoned {
		report(secret.Unknown)
		return "", context.Canceled
	}
	l.report = report
	return text, nil
}

// account names the place where a password is tried.
func (c *config) account() string { return c.get("user") + "@" + c.address() + " " + c.via() }

// refusal explains why nothing is left to try.
func (l *login) refusal() error {
	if l.changedKey && l.options.Password != nil {
		return errors.New("the host key has changed, so the password was not sent; " +
			"if the change is expected, remove the old key with ssh-keygen -R")
	}
	notes := append([]string{"it takes " + words.Excerpt(strings.Join(l.offered, ", "))}, l.passedOver...)
	return fmt.Errorf("the server refused to log %s in (%s); %s",
		l.config.get("user"), strings.Join(notes, "; "), l.options.refusalAdvice(strings.Join(l.offered, ",")))
}

// refusalAdvice takes a text that names the methods which the server offers.
func (o Options) refusalAdvice(offered string) string {
	advice := "check the user and --private-key, or load the key with ssh-add"
	if o.Password == nil && (strings.Contains(offered, "password") || strings.Contains(offered, "keyboard-interactive")) {
		advice += ", or give a password with -k"
	}
	return advice
}
