package report

import "strings"

// Failure writes why a command has ended, and on a line of its own what to do about it.
func (t *Terminal) Failure(err error) {
	cause, hint := splitHint(err.Error())
	if t.Say("eetune: %s", cause); hint != "" {
		t.say(2, normal, "%s", hint)
	}
}

// splitHint relies on the form that eetune's errors have, "cause; next step". They are one
// line because they are also a host's result, and a JSON field. Quoted text is part of neither.
func splitHint(message string) (cause, hint string) {
	cause = message
	var quote rune
	var depth int
	for i, r := range message {
		switch {
		case r == '\n':
			cause, hint, quote, depth = message, "", 0, 0
		case quote != 0:
			if r == quote && message[i-1] != '\\' {
				quote = 0
			}
		case r == '"' || r == '`':
			quote = r
		case r == '(':
			depth++
		case r == ')':
			depth = max(depth-1, 0)
		case depth == 0 && strings.HasPrefix(message[i:], "; "):
			cause, hint = message[:i], message[i+2:]
		}
	}
	return cause, hint
}
