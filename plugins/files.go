package plugins

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/eetune/eetune/remote"
)

// ReadFile returns a target's file, or nil if there is none. It declines what
// an [Edit] cannot replace: a link, a special file, or one above [MaxFileSize].
func ReadFile(ctx context.Context, r remote.Runner, path string) (*Content, error) {
	const absent, irregular = 3, 4
	result, err := r.Run(ctx, remote.Script{MaxOutput: MaxFileSize, Text: fmt.Sprintf(
		`f=%s; [ -h "$f" ] && exit %d; [ -e "$f" ] || exit %d; [ -f "$f" ] || exit %[2]d; exec cat "$f"`,
		remote.Quote(path), irregular, absent)})
	switch {
	case errors.Is(err, remote.ErrOutputLimit):
		return nil, Decline("%s is above the file size limit of %d MiB; edit it by hand", path, MaxFileSize>>20)
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", path, err)
	case result.Status == absent:
		return nil, nil
	case result.Status == irregular:
		return nil, Decline("%s is a link or a special file; make the edit where it leads", path)
	case result.Status != 0:
		return nil, Decline("%s cannot be read: %s", path, strings.TrimSpace(string(result.Stderr)))
	}
	return &Content{Data: result.Stdout}, nil
}

// NeedRoot declines where the subject has no Admin handle.
func NeedRoot(s Subject) error {
	if s.Admin == nil {
		return Decline("it needs root; log in as root, or allow become (-K asks for its password)")
	}
	return nil
}

var managedMark = regexp.MustCompile(`(?im)^\s*#.*(ansible[ _]managed|(managed|generated) by (ansible|puppet|chef|salt|cfengine)).*$`)

// ManagedBy returns the comment by which a configuration tool claims a whole
// file, or "". Such a tool would overwrite an edit.
func ManagedBy(c *Content) string {
	for _, mark := range managedMark.FindAllString(c.String(), -1) {
		if !strings.Contains(mark, "MANAGED BLOCK") { // blockinfile leaves the rest alone
			return strings.TrimSpace(mark)
		}
	}
	return ""
}

// RemoveAddedLines is an [Undoer] for changes that only add whole lines to
// files. It keeps all that was written since, and removes a file that the
// change created if nothing else is in it.
func RemoveAddedLines(ctx context.Context, s Subject, applied Change) (Change, error) {
	undo := Change{Summary: "remove eetune's lines, keeping later edits"}
	for _, edit := range applied.Files {
		now, err := ReadFile(ctx, s.Admin, edit.Path)
		if err != nil {
			return Change{}, err
		}
		if now == nil {
			continue
		}
		added := without(slices.Collect(strings.Lines(edit.After.String())), strings.Split(edit.Before.String(), "\n"))
		rest := Text(strings.Join(without(slices.Collect(strings.Lines(now.String())), added), ""))
		// What is new since, and starts as one of the change's lines did, is that line, edited.
		for _, line := range without(slices.Collect(strings.Lines(rest.String())), strings.Split(edit.Before.String(), "\n")) {
			missing := without(added, strings.Split(now.String(), "\n"))
			if slices.ContainsFunc(missing, func(gone string) bool { return startAlike(gone, line) }) {
				return Change{}, Decline("eetune's line in %s now reads %q; "+
					"remove it by hand if it is not wanted, and undo again", edit.Path, strings.TrimSpace(line))
			}
		}
		if edit.Before == nil && len(rest.Data) == 0 {
			rest = nil
		}
		if !rest.Equal(now) {
			undo.Files = append(undo.Files, Edit{Path: edit.Path, Before: now, After: rest})
		}
	}
	return undo, nil
}

func startAlike(a, b string) bool {
	x, y := strings.Fields(a), strings.Fields(b)
	return len(x) > 0 && len(y) > 0 && x[0] == y[0] && x[0] != "#"
}

// without drops one line for each unwanted one. Line ends do not count, as an editor may convert them.
func without(lines, unwanted []string) (rest []string) {
	counts := map[string]int{}
	for _, line := range unwanted {
		counts[strings.TrimRight(line, "\r\n")]++
	}
	for _, line := range lines {
		if key := strings.TrimRight(line, "\r\n"); counts[key] > 0 {
			counts[key]--
		} else {
			rest = append(rest, line)
		}
	}
	return rest
}
