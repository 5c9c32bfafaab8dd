package journal

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/eetune/eetune/plugins"
)

// Diff shows a change to a person.
func Diff(c plugins.Change) string {
	var b strings.Builder
	for _, e := range c.Files {
		if b.WriteString(diffFile(e.Path, e.Before, e.After)); e.Executable && e.Before == nil {
			b.WriteString("The new file is executable\n")
		}
	}
	for _, s := range c.Settings {
		if b.WriteString(diffValue(s.Name, s.Before, s.After)); s.Get+s.Set != "" {
			fmt.Fprintf(&b, " read by: %s\n set by: %s\n", s.Get, s.Set)
		}
	}
	if len(c.Vars) > 0 {
		b.WriteString("+++ Ansible variables, on the controller\n")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Vars)) {
		fmt.Fprintf(&b, "+%s: %s\n", name, c.Vars[name])
	}
	return b.String()
}

// ReverseDiff shows what undoing a change does.
func ReverseDiff(c plugins.Change) string {
	diff := Diff(c.Inverse())
	for _, name := range slices.Sorted(maps.Keys(c.Vars)) {
		diff += fmt.Sprintf("-%s: %s\n", name, c.Vars[name])
	}
	return diff
}

func diffFile(path string, before, after *plugins.Content) string {
	label := func(c *plugins.Content) string {
		if c == nil {
			return "/dev/null"
		}
		return path
	}
	switch {
	case before.Equal(after):
		return ""
	case bytes.ContainsRune([]byte(before.String()+after.String()), 0), before.String() == after.String():
		return fmt.Sprintf("Binary files %s and %s differ; the new one has SHA-256 %x\n", label(before), label(after),
			sha256.Sum256([]byte(after.String())))
	}
	return udiff.Unified(label(before), label(after), before.String(), after.String())
}

func diffValue(name, before, after string) string {
	if before == after {
		return ""
	}
	return fmt.Sprintf("-%[1]s: %[2]q\n+%[1]s: %[3]q\n", name, before, after)
}
