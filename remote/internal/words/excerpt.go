package words

import (
	"strings"
	"unicode"
)

// Excerpt returns the end of a program's output as one short line that is safe
// to show on a terminal. Programs say last why they failed.
func Excerpt(output string) string {
	const maxLines, maxRunes = 4, 400
	var lines []string
	for line := range strings.Lines(output) {
		if fields := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }); len(fields) > 0 {
			lines = append(lines, strings.Join(fields, " "))
		}
	}
	if len(lines) == 0 {
		return "no message"
	}
	text := []rune(strings.Join(lines[max(0, len(lines)-maxLines):], "; "))
	if len(text) > maxRunes {
		return string(text[:maxRunes/2]) + "..." + string(text[len(text)-maxRunes/2:])
	}
	return string(text)
}
