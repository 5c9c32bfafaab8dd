// Package secret guards a password against being printed, and against being
// tried so often that a directory locks its account.
package secret

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	maxRejections = 2
	mask          = "********"
)

// Reasons for which a password is not handed out.
var (
	ErrRejected  = errors.New("the password was rejected")
	ErrWithheld  = errors.New("the password was not sent: it has been rejected twice, and more tries could lock the account")
	ErrMultiline = errors.New("the password holds a line break, which no prompt can take")
)

// A Password is safe for concurrent use.
type Password struct {
	text     func() string // fmt cannot see into a closure, even through unexported fields
	firstTry chan struct{} // locked while one host tries a password that none has accepted yet

	mu         sync.Mutex
	accepted   bool
	rejectedBy []any
}

// New returns nil for an empty text.
func New(text string) *Password {
	if text == "" {
		return nil
	}
	return &Password{text: func() string { return text }, firstTry: make(chan struct{}, 1)}
}

// Format prints a mask, whatever the verb.
func (*Password) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, mask) }

// MarshalText returns a mask.
func (*Password) MarshalText() ([]byte, error) { return []byte(mask), nil }

// Scrub masks the password in output, where a terminal may have echoed it.
func (p *Password) Scrub(output string) string {
	if p == nil {
		return output
	}
	return strings.ReplaceAll(output, p.text(), mask)
}

// An Outcome is what became of a password that was sent.
type Outcome int

// Unknown counts as Rejected until some host has accepted the password.
const (
	Unknown Outcome = iota
	Accepted
	Rejected
)

// Borrow hands out the password for one try on a host, which any comparable value
// can identify. Until some host has accepted the password, callers wait their turn.
// The caller must call report exactly once.
func (p *Password) Borrow(ctx context.Context, host any) (text string, report func(Outcome), err error) {
	if strings.ContainsAny(p.text(), "\r\n") {
		return "", nil, ErrMultiline
	}
	select {
	case p.firstTry <- struct{}{}:
	case <-ctx.Done():
		return "", nil, context.Cause(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	err = p.withheld(host)
	isFirstTry := err == nil && !p.accepted
	if !isFirstTry {
		<-p.firstTry
	}
	if err != nil {
		return "", nil, err
	}
	return p.text(), func(outcome Outcome) {
		p.record(host, outcome, isFirstTry)
		if isFirstTry {
			<-p.firstTry
		}
	}, nil
}

// Withheld returns the error with which Borrow would refuse the host because of earlier rejections, or nil.
func (p *Password) Withheld(host any) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.withheld(host)
}

func (p *Password) withheld(host any) error {
	switch {
	case slices.Contains(p.rejectedBy, host):
		return ErrRejected
	case len(p.rejectedBy) >= maxRejections:
		return ErrWithheld
	}
	return nil
}

func (p *Password) record(host any, outcome Outcome, isFirstTry bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case outcome == Accepted:
		p.accepted = p.accepted || isFirstTry
	case outcome == Rejected || isFirstTry:
		p.accepted = false // it may have changed since it was accepted
		p.rejectedBy = append(p.rejectedBy, host)
	}
}

// prompt matches "password" in the languages into which PAM is commonly translated.
var prompt = regexp.MustCompile(`(?i)(pass(word|wort|ord)|mot de passe|contrase[nñ]|senha|wachtwoord|lösenord|` +
	`adgangskode|salasana|hasło|heslo|jelszó|paro(la|ol)|pasahitza|sandi|mật khẩu|парол|лозинка|ססמה|` +
	`गुप्तशब्द|शब्दकूट|సంకేతపదము|හස්පදය|암호|パスワード|密码|密碼|口令)[^\n]*[:：][ \x{a0}]*$`)

// IsPrompt reports whether output ends in a request for a password.
func IsPrompt(output string) bool {
	return prompt.MatchString(output[strings.LastIndexByte(output, '\n')+1:])
}
