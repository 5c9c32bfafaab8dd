package plugins

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A Change is data. eetune writes its files in order, then its settings, then
// its variables, and takes them back in reverse. It refuses a change whose
// "before" no longer holds.
type Change struct {
	// Summary is one line. A change replaces an overwritten one with the same summary.
	Summary string `json:"summary"`
	// Notes say who else is affected, and what is overridden.
	Notes    []string  `json:"notes,omitempty"`
	Files    []Edit    `json:"files,omitempty"`
	Settings []Setting `json:"settings,omitempty"`
	// Vars are Ansible variables for this host, kept on the controller.
	Vars map[string]string `json:"vars,omitempty"`
}

// An Edit replaces a regular file whole, keeping its owner, mode, ACL and label.
// The file's folder must exist.
type Edit struct {
	Path string `json:"path"`
	// Before and After are nil where there is no file.
	Before *Content `json:"before,omitempty"`
	After  *Content `json:"after,omitempty"`
	// Executable makes a new file 0755 rather than 0644.
	Executable bool `json:"executable,omitempty"`
}

// Content is what a file holds.
type Content struct {
	Data []byte `json:"data"`
}

// Text returns content that holds s.
func Text(s string) *Content { return &Content{Data: []byte(s)} }

// String returns the content, which is empty for an absent file.
func (c *Content) String() string {
	if c == nil {
		return ""
	}
	return string(c.Data)
}

// Equal tells an absent file from an empty one.
func (c *Content) Equal(other *Content) bool {
	if c == nil || other == nil {
		return c == other
	}
	return bytes.Equal(c.Data, other.Data)
}

// A Setting is a one-line value that is not a file of its own.
type Setting struct {
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
	// Get is an sh script that prints the value, and Set one that stores "$1".
	// Both run as root. A [Provider] leaves them empty, and does the work in Store.
	Get string `json:"get,omitempty"`
	Set string `json:"set,omitempty"`
}

// MaxFileSize bounds each file that is read or written.
const MaxFileSize = 4 << 20

// OnSubject reports whether the change writes anywhere but on the controller.
func (c Change) OnSubject() bool { return len(c.Files)+len(c.Settings) > 0 }

// Empty reports whether the change does nothing.
func (c Change) Empty() bool { return !c.OnSubject() && len(c.Vars) == 0 }

// Inverse returns the files and settings of the change, from after to before.
func (c Change) Inverse() Change {
	back := Change{Summary: "undo: " + c.Summary}
	for _, e := range slices.Backward(c.Files) {
		e.Before, e.After = e.After, e.Before
		back.Files = append(back.Files, e)
	}
	for _, s := range slices.Backward(c.Settings) {
		s.Before, s.After = s.After, s.Before
		back.Settings = append(back.Settings, s)
	}
	return back
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Validate returns the first reason why eetune would not execute the change.
func (c Change) Validate() error {
	if c.Summary == "" && !c.Empty() {
		return errors.New("the change has no summary")
	}
	seen := map[string]bool{}
	for _, e := range c.Files {
		switch {
		case !path.IsAbs(e.Path) || path.Clean(e.Path) != e.Path || strings.ContainsFunc(e.Path, unicode.IsControl):
			return fmt.Errorf("%q is not a clean absolute path", e.Path)
		case seen[e.Path]:
			return fmt.Errorf("%s is edited twice", e.Path)
		case len(e.Before.String()) > MaxFileSize || len(e.After.String()) > MaxFileSize:
			return fmt.Errorf("%s is above the file size limit of %d MiB", e.Path, MaxFileSize>>20)
		}
		seen[e.Path] = true
	}
	for _, s := range c.Settings {
		if s.Name == "" || strings.ContainsFunc(s.Name+s.Before+s.After, unicode.IsControl) {
			return fmt.Errorf("setting %q needs a name, and values of one line", s.Name)
		}
	}
	for name, value := range c.Vars {
		if !variableName.MatchString(name) {
			return fmt.Errorf("%q is not a variable name", name)
		}
		// Ansible would run a template on the controller, and a target may have supplied the text.
		if strings.Contains(value, "{{") || strings.Contains(value, "{%") || strings.Contains(value, "{#") {
			return fmt.Errorf("the value of %s is a template", name)
		}
	}
	return nil
}
