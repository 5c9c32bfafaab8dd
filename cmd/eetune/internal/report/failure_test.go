package report

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAHintHasALineOfItsOwn(t *testing.T) {
	for message, want := range map[string]string{
		"no inventory; name one with -i":        "no inventory\n  name one with -i\n",
		"nothing to add":                        "nothing to add\n",
		`no host matches "a\"; b"`:              `no host matches "a\"; b"` + "\n",
		"ssh failed (one; two); run `a; b` now": "ssh failed (one; two)\n  run `a; b` now\n",
	} {
		var out strings.Builder
		if NewTerminal(&out).Failure(errors.New(message)); out.String() != "eetune: "+want {
			t.Errorf("%s: got %q", message, &out)
		}
	}
}

func TestSplittingAHintLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		message := rapid.StringOf(rapid.SampledFrom([]rune("a; ()\"`\\\né"))).Draw(t, "message")
		if cause, hint := splitHint(message); message != cause && message != cause+"; "+hint {
			t.Fatalf("got %q and %q", cause, hint)
		}
	})
}
