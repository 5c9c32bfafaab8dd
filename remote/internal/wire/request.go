// Package wire is the protocol between the controller and the shell that runs a
// script on a target.
//
// The target starts [Boot] and prints [Ready] on each stream. The controller
// sends a [Request], in printable ASCII so that it passes any terminal, and
// keeps the stream open for control messages. The target answers with the script's own
// output and a trailer, which a [Reply] takes apart.
package wire

import (
	"bytes"
	_ "embed"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

// The commands below hold no dollar sign, which "sudo -i" would let a login
// shell expand, and spell Ready with quotes, so that an error message that
// repeats them is not taken for it.
const (
	// Ready is the line that separates banners, profiles and prompts from what follows.
	Ready = "eetune-ready"
	// PrintReady prints Ready on each stream.
	PrintReady = `echo eetune-"ready"; test -t 1 || echo eetune-"ready" >&2`
	// Boot reads the request and runs it. A process list shows nothing else.
	Boot = "test -t 0 && stty raw -echo -iexten; command -v printf; command -v print; " + PrintReady +
		"; eval \"`dd bs=1 count=256 2>/dev/null`\""
)

// Control messages that may follow a Request. The end of the stream means Stop.
const (
	Alive     = "alive\n"     // restart the timer
	Terminate = "terminate\n" // TERM the script
	Stop      = "stop\n"      // TERM the script's group, then KILL it
)

// The loader is what Boot reads first, padded to loaderSize. It has the rest of the
// request run by the leader of a process group, so that the whole group can be stopped.
// The leader is this shell if it is one already, or else a shell started by setsid
// (Linux) or by job control (the BSDs, macOS).
const (
	loader = `set -- 'eval "$(head -n %d)"'; if kill -0 -$$ 2>/dev/null; then eval "$1"; ` +
		`elif command -v setsid >/dev/null; then exec setsid /bin/sh -c "$1"; ` +
		`else set -m 2>/dev/null; /bin/sh -c "$1"; fi; exit`
	loaderSize = 256
)

var (
	//go:embed supervisor.sh
	supervisorSource string
	supervisor       = regexp.MustCompile(`(?m)^\t*(#.*\n)?`).ReplaceAllString(supervisorSource, "")
)

// A Request asks for one script to be run.
type Request struct {
	Script    string
	Stdin     []byte
	Mark      string        // letters and digits that end the output, and do not occur in it
	Silence   time.Duration // the target stops the script after this long without a control message
	MaxOutput int
}

// Encode returns the request for the shell that printed preamble before Ready.
func (r Request) Encode(preamble string) []byte {
	// An external printf would show the data in a process list; OpenBSD's sh has print instead.
	printer, octalPrefix := "printf", `\`
	if strings.HasSuffix(strings.ReplaceAll(preamble, "\r", ""), "/printf\nprint\n") {
		printer, octalPrefix = "print -n", `\0`
	}
	// Inside braces a truncated text is a syntax error, so that none of it runs.
	b := make([]byte, loaderSize, loaderSize+len(supervisor)+(len(r.Script)+len(r.Stdin))*9/8+256)
	b = fmt.Appendf(b, "{\neetune_mark=%s eetune_seconds=%.0f eetune_limit=%d\n",
		r.Mark, math.Ceil(r.Silence.Seconds()), r.MaxOutput+1)
	b = appendEscaped(fmt.Appendf(b, "eetune_script() { %s '", printer), []byte("{ :; "+r.Script+"\n\n}"), octalPrefix)
	b = appendEscaped(fmt.Appendf(b, "'; }\neetune_stdin() { %s '", printer), r.Stdin, octalPrefix)
	b = fmt.Appendf(b, "'; }\n%s}\n", supervisor)
	copy(b, fmt.Sprintf("%-*s", loaderSize, fmt.Sprintf(loader, bytes.Count(b, []byte("\n")))))
	return b
}

// plain marks the bytes that need no escape. It is a table because every host is sent Ansible's whole payload.
var plain = func() (table [256]bool) {
	for c := range table {
		table[c] = ' ' <= c && c <= '~' && c != '\'' && c != '\\' && c != '%' || c == '\n'
	}
	return table
}()

// appendEscaped appends data as the inside of a single-quoted printf format.
func appendEscaped(b, data []byte, octalPrefix string) []byte {
	from := 0
	for i, c := range data {
		if !plain[c] || i == 0 && c == '-' {
			b = append(append(b, data[from:i]...), octalPrefix...)
			b, from = append(b, '0'+c>>6, '0'+c>>3&7, '0'+c&7), i+1
		}
	}
	return append(b, data[from:]...)
}
