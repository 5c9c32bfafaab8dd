package secret

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestNeverPrinted(t *testing.T) {
	p := New("Marker")
	holder := struct{ Shown, hidden *Password }{p, p}
	text, err := json.Marshal(holder)
	if err != nil {
		t.Fatal(err)
	}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		text = fmt.Appendf(text, verb+verb, p, holder)
	}
	if all := string(text) + p.Scrub("echoed Marker"); strings.Contains(all, "Marker") {
		t.Error(all)
	}
	if New("") != nil {
		t.Error("an empty text is a password")
	}
}

func TestTrials(t *testing.T) {
	p := New("x")
	borrow := func(host string, want error) func(Outcome) {
		t.Helper()
		ctx := t.Context()
		if errors.Is(want, context.DeadlineExceeded) {
			var cancel func()
			ctx, cancel = context.WithTimeout(ctx, 20*time.Millisecond)
			defer cancel()
		}
		_, report, err := p.Borrow(ctx, host)
		if !errors.Is(err, want) {
			t.Fatalf("%s: got %v, want %v", host, err, want)
		}
		return report
	}
	first := borrow("a", nil)
	borrow("b", context.DeadlineExceeded) // one at a time
	first(Accepted)

	b, c := borrow("b", nil), borrow("c", nil) // proven
	b(Unknown)
	c(Rejected)
	borrow("c", ErrRejected) // never twice at one place

	d := borrow("d", nil)
	borrow("e", context.DeadlineExceeded) // on trial again
	d(Unknown)
	borrow("a", ErrWithheld)
}

func TestIsPrompt(t *testing.T) {
	for output, want := range map[string]bool{
		"lecture\nPassword: ": true, "doas (a@b) password: ": true, "Mot de passe\u00a0: ": true, "密码：": true,
		"Password: \n": false, "Last login:": false, "Your password expires soon": false, "Verification code: ": false,
	} {
		if IsPrompt(output) != want {
			t.Errorf("%q: want %t", output, want)
		}
	}
}
