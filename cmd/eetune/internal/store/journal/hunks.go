package journal

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/eetune/eetune/plugins"
)

// A hunk is a run of lines that an edit replaces, and that must be taken back together.
type hunk struct {
	oldStart, newStart int // counted from 0
	removed, added     []string
}

// lines leaves out line ends, as an editor may convert them.
func lines(c *plugins.Content) (all []string) {
	for line := range strings.Lines(c.String()) {
		all = append(all, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	return all
}

func isText(c *plugins.Content) bool { return c == nil || !bytes.ContainsRune(c.Data, 0) }

// hunksOf returns nil for an edit that cannot be taken back line by line: one of a
// binary file, one that removes its file, and one that moves lines.
func hunksOf(e plugins.Edit) (hunks []hunk) {
	if e.After == nil || !isText(e.Before) || !isText(e.After) {
		return nil
	}
	before, after := lines(e.Before), lines(e.After)
	removed := map[string]bool{}
	for _, d := range lcs.DiffLines(before, after) {
		if d.Start < d.End {
			hunks = append(hunks, hunk{d.Start, d.ReplStart, before[d.Start:d.End], after[d.ReplStart:d.ReplEnd]})
			for _, line := range before[d.Start:d.End] {
				removed[line] = true
			}
			continue
		}
		// Added lines stand alone, unless a backslash continues one.
		for start, i := d.ReplStart, d.ReplStart; i < d.ReplEnd; i++ {
			if i == d.ReplEnd-1 || !strings.HasSuffix(after[i], `\`) {
				hunks = append(hunks, hunk{d.Start, start, nil, after[start : i+1]})
				start = i + 1
			}
		}
	}
	for _, h := range hunks {
		if slices.ContainsFunc(h.added, func(line string) bool { return removed[line] }) {
			return nil
		}
	}
	return hunks
}

// formatHunks writes what own_lines.awk reads.
func formatHunks(hunks []hunk) *plugins.Content {
	if hunks == nil {
		return nil
	}
	var b strings.Builder
	for _, h := range hunks {
		fmt.Fprintln(&b, h.oldStart+1, len(h.removed), h.newStart+1, len(h.added))
	}
	return plugins.Text(b.String())
}

// intact reports whether a file still has all that the edit did, and nothing new that may override
// it. A new line may do so if it starts with the same word as one of the edit's, or is in a program.
func intact(e plugins.Edit, now *plugins.Content) bool {
	hunks := hunksOf(e)
	if hunks == nil || e.Executable || !isText(now) {
		return false
	}
	gained := map[string]int{} // how much more often a line occurs than it did after the edit
	for _, line := range lines(now) {
		gained[line]++
	}
	for _, line := range lines(e.After) {
		gained[line]--
	}
	text, words := joinLines(lines(now)), map[string]bool{}
	for _, h := range hunks {
		if len(h.added) > 0 && !strings.Contains(text, joinLines(h.added)) ||
			slices.ContainsFunc(h.added, func(line string) bool { return gained[line] < 0 }) ||
			slices.ContainsFunc(h.removed, func(line string) bool { return gained[line] > 0 }) {
			return false
		}
		for _, line := range h.added {
			words[firstWord(line)] = true
		}
	}
	for line, count := range gained {
		if word := firstWord(line); count > 0 && words[word] && word != "" && word != "#" {
			return false
		}
	}
	return true
}

func joinLines(lines []string) string { return "\n" + strings.Join(lines, "\n") + "\n" }

func firstWord(line string) string {
	for word := range strings.FieldsSeq(line) {
		return word
	}
	return ""
}
