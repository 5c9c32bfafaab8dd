package ssh

import (
	"cmp"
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
		return nil, verdict{l.fatal}
	}
	l.offered = state.AllowedMethods
	l.mu.Lock()
	sent := l.report != nil
	l.mu.Unlock()
	passed := slices.ContainsFunc(state.PartialSuccessMethods, func(method string) bool { return method != "publickey" })
	if sent && !passed {
		return nil, verdict{passwordError(secret.ErrRejected)}
	}
	// As in OpenSSH, no password goes to a host whose key has changed.
	mayType := l.options.Password != nil && !sent && !l.changedKey && !l.config.on("batchmode")

	order := cmp.Or(l.config.get("preferredauthentications"), "publickey,keyboard-interactive,password")
	for method := range strings.SplitSeq(order, ",") {
		switch {
		case !slices.Contains(state.AllowedMethods, method), slices.Contains(state.TriedMethods, method):
		case method == "publickey" && l.config.on("pubkeyauthentication"):
			// Only one publickey method is ever tried, so it holds every key.
			if signers := l.signers(); len(signers) > 0 {
				return gossh.PublicKeys(signers...), nil
			}
		case method == "keyboard-interactive" && mayType && l.config.on("kbdinteractiveauthentication"):
			return gossh.KeyboardInteractive(l.answer), nil
		case method == "password" && mayType && l.config.on("passwordauthentication"):
			return gossh.PasswordCallback(l.password), nil
		}
	}
	return nil, verdict{l.refusal()}
}

func passwordError(err error) error {
	return fmt.Errorf("%w; check the SSH password given with -k or ansible_password", err)
}

func (l *login) answer(_, _ string, questions []string, _ []bool) ([]string, error) {
	if len(questions) == 0 {
		return nil, nil
	}
	if len(questions) > 1 || !secret.IsPrompt(questions[0]) {
		l.fatal = unanswerable(strings.Join(questions, " "))
		return nil, l.fatal
	}
	text, err := l.password()
	return []string{text}, err
}

func unanswerable(question string) error {
	return fmt.Errorf("the login asks %q, to which there is no answer here; use a key, or an open ControlMaster on a bastion", words.Excerpt(question))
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
	switch {
	case slices.Contains(l.offered, "gssapi-with-mic") && l.config.on("gssapiauthentication"):
		return needsSystem("the server refused our keys but offers GSSAPI")
	case l.foreignKey:
		return needsSystem(strings.Join(l.passedOver, "; "))
	case l.changedKey && l.options.Password != nil:
		return errors.New("the host key has changed, so the password was not sent; if the change is expected, remove the old key with ssh-keygen -R")
	}
	advice := "check the user and --private-key, or load the key with ssh-add"
	if l.options.Password == nil && (slices.Contains(l.offered, "password") || slices.Contains(l.offered, "keyboard-interactive")) {
		advice += ", or give a password with -k"
	}
	notes := append([]string{"it takes " + words.Excerpt(strings.Join(l.offered, ", "))}, l.passedOver...)
	return fmt.Errorf("the server refused to log %s in (%s); %s", l.config.get("user"), strings.Join(notes, "; "), advice)
}

// signers returns the keys to offer. Configured ones come first, because a
// server hangs up after a few wrong keys.
func (l *login) signers() []gossh.Signer {
	l.passedOver = nil
	var configured, locked []gossh.Signer
	if len(l.options.KeyText) > 0 {
		if signer, err := gossh.ParsePrivateKey(tidyKey(l.options.KeyText)); err != nil {
			l.passOver("the key in ansible_private_key", err)
		} else {
			configured = append(configured, signer)
		}
	}
	inAgent := slices.Clone(l.agentSigners())
	var certificates []*gossh.Certificate
	for _, name := range l.config.all("certificatefile") {
		if cert := l.dialer.keyFile(l.ctx, l.config.path(name)).certificate(); cert != nil {
			certificates = append(certificates, cert)
		}
	}
	for _, name := range l.config.all("identityfile") {
		stock := strings.HasPrefix(name, "~/.ssh/id_") && name != l.options.KeyFile
		key := l.dialer.keyFile(l.ctx, l.config.path(name))
		if key.cert != nil {
			certificates = append(certificates, key.cert)
		}
		held := slices.IndexFunc(inAgent, func(s gossh.Signer) bool { return sameKey(s.PublicKey(), key.public) })
		switch {
		case held >= 0:
			configured = append(configured, inAgent[held])
			inAgent = slices.Delete(inAgent, held, held+1)
		case key.signer != nil:
			configured = append(configured, key.signer)
		case key.encrypted && l.dialer.Passphrase != nil && stock:
			locked = append(locked, l.unlockLater(key)...) // an agent's key may spare the question
		case key.encrypted && l.dialer.Passphrase != nil:
			configured = append(configured, l.unlockLater(key)...)
		case key.missing && (stock || name == "none"):
		default:
			l.foreignKey = l.foreignKey || key.foreign
			l.passOver(key.path, key.err)
		}
	}

	var first []gossh.Signer
	all := slices.Concat(configured, inAgent, locked)
	for _, cert := range certificates {
		if i := slices.IndexFunc(all, func(s gossh.Signer) bool { return sameKey(s.PublicKey(), cert.Key) }); i >= 0 {
			if signer, err := gossh.NewCertSigner(cert, all[i]); err == nil {
				first = append(first, signer)
			}
		}
	}
	if l.config.on("identitiesonly") {
		inAgent = nil
	}
	return slices.Concat(first, configured, inAgent, locked)
}

func (l *login) passOver(key string, why error) {
	l.passedOver = append(l.passedOver, fmt.Sprintf("%s was not used: %v", key, why))
}

func (l *login) agentSigners() []gossh.Signer {
	socket := l.config.agentSocket()
	if socket == "" {
		return nil
	}
	agent, err := l.dialer.agent(l.ctx, socket)
	if err != nil {
		l.passOver("the agent", err)
		return nil
	}
	return agent.signers
}

// unlockLater returns a signer that asks for the passphrase only when the server wants this key.
func (l *login) unlockLater(key *keyFile) []gossh.Signer {
	unlock := func() (signer gossh.Signer, err error) {
		l.untimed(func() { signer, err = key.unlock() })
		if err != nil {
			l.passOver(key.path, err)
		}
		return signer, err
	}
	if key.public != nil {
		return []gossh.Signer{lockedSigner{key.public, unlock}}
	}
	signer, err := unlock() // an old PEM file hides its public half too
	if err != nil {
		return nil
	}
	return []gossh.Signer{signer}
}
