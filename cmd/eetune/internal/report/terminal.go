package report

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// A Terminal writes text for people. It colours and wraps only on a real terminal.
type Terminal struct {
	w      io.Writer
	width  int // 0 in a pipe
	colour bool
	// written has the diffs and cautions that a plan has shown, and that its outcome need not repeat.
	written map[string]bool
}

// isNew reports whether a text has yet to be written, and takes it that it now will be.
func (t *Terminal) isNew(text string) bool {
	is := text != "" && !t.written[text]
	t.written[text] = true
	return is
}

// NewTerminal honours NO_COLOR.
func NewTerminal(w io.Writer) *Terminal {
	t := &Terminal{w: w, written: map[string]bool{}}
	if file, ok := w.(interface{ Fd() uintptr }); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		t.colour = os.Getenv("NO_COLOR") == ""
		if t.width, _, _ = term.GetSize(int(file.Fd())); t.width == 0 {
			t.width = 80
		}
	}
	return t
}

// Safe spells out control characters and invalid bytes, so that text from a target cannot steer a terminal.
func Safe(text string) string {
	var b strings.Builder
	for _, r := range strings.ToValidUTF8(text, "\uFFFD") {
		if r == '\t' || unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// An SGR code.
type style string

const (
	normal style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

var statusStyles = map[result.Status]style{
	result.OK: green, result.Tuned: green, result.Undone: green, result.Skipped: faint,
	result.Tunable: yellow, result.Advice: yellow, result.Drifted: yellow,
	result.Interrupted: red, result.Reverted: red, result.Failed: red, result.Unreachable: red,
}

func (t *Terminal) paint(s style, text string) string {
	if !t.colour || s == normal {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// Say writes one paragraph.
func (t *Terminal) Say(format string, args ...any) { t.say(0, normal, format, args...) }

// Command writes a labelled command on one line, so that it can be copied.
func (t *Terminal) Command(label, command string) {
	fmt.Fprintf(t.w, "%s %s\n", label, t.paint(bold, Safe(command)))
}

func (t *Terminal) say(indent int, s style, format string, args ...any) {
	text, margin := Safe(fmt.Sprintf(format, args...)), strings.Repeat(" ", indent)
	if t.width > 0 {
		text = wordwrap.WrapString(text, uint(max(t.width-indent-3, 20)))
	}
	for i, line := range strings.Split(text, "\n") {
		if i == 1 && indent > 0 {
			margin += "  "
		}
		fmt.Fprintln(t.w, margin+t.paint(s, line))
	}
}

func (t *Terminal) blank() { fmt.Fprintln(t.w) }

func (t *Terminal) diff(indent int, diff string) {
	for line := range strings.Lines(diff) {
		s := map[byte]style{'+': green, '-': red, '@': faint}[line[0]]
		fmt.Fprintln(t.w, strings.Repeat(" ", indent)+t.paint(s, Safe(strings.TrimSuffix(line, "\n"))))
	}
}

// Table writes rows in aligned columns.
func (t *Terminal) Table(indent int, rows [][]string) {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = strings.ReplaceAll(Safe(cell), "\t", " ")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	table.Flush()
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(t.w, strings.Repeat(" ", indent)+strings.TrimRight(line, " \n"))
	}
}
