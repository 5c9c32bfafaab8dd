// Package plugintest is the conformance suite for backends. It calls them through
// real gRPC, and changes the target that it is given, so give it a disposable one.
package plugintest

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/go-plugin"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/protocol"
	"github.com/eetune/eetune/remote"
)

// A Case is a subject on which the backend has something to cure.
type Case struct {
	Subject plugins.Subject
	Finding plugins.Finding
	// Watch lists the target's folders that planning must leave alone and
	// undoing must restore. The default is /etc.
	Watch []string
}

// Dial serves backend in this process, and returns the controller's side of it.
func Dial(t testing.TB, backend plugins.Backend) *protocol.Client {
	t.Helper()
	conn, _ := plugin.TestPluginGRPCConn(t, false, protocol.Plugins(backend))
	t.Cleanup(func() { conn.Close() }) // which stops the server too
	raw, err := conn.Dispense(protocol.Name)
	if err != nil {
		t.Fatal(err)
	}
	client := raw.(*protocol.Client)
	if _, err := client.Describe(t.Context()); err != nil {
		t.Fatal(err)
	}
	return client
}

// Run checks that planning writes nothing and is repeatable, that the change is
// valid and leaves nothing more to write, and that it can be taken out again,
// also around a later edit if the backend is a [plugins.Undoer]. Expectations must
// be valid, and those with a script must hold. The script is run through Task, or else Admin.
func Run(t *testing.T, backend plugins.Backend, c Case) {
	t.Helper()
	info := backend.Info()
	if info.Name == "" || info.Summary == "" || !slices.Contains(info.Fixes, c.Finding.Cause) {
		t.Fatalf("Info needs a name, a summary and %q among its fixes: %+v", c.Finding.Cause, info)
	}
	s := suite{T: t, Case: c, client: Dial(t, backend)}
	var err error
	if s.Subject.Options, err = info.Resolve(c.Subject.Options); err != nil {
		t.Fatal(err)
	}
	if len(s.Watch) == 0 {
		s.Watch = []string{"/etc"}
	}

	original := s.snapshot()
	candidate, declined := s.plan()
	change := candidate.Change
	if change.Empty() {
		t.Fatalf("Plan proposed nothing for this case: %v", declined)
	}
	if again, _ := s.plan(); !reflect.DeepEqual(change, again.Change) {
		t.Errorf("planning twice gave two changes:\n%+v\n%+v", change, again.Change)
	}
	s.expect(original, "planning")

	before := s.read(candidate.Expect)
	s.execute(change)
	s.checkExpectations(candidate.Expect, before)
	applied := s.snapshot()
	second, _ := s.plan()
	s.execute(second.Change)
	s.expect(applied, "applying a second plan")

	if protocol.Describe(backend).Undoes {
		s.execute(s.undo(change))
		s.expect(original, "the backend's undo")
		s.undoAroundEdit(change)
	} else {
		s.execute(change.Inverse())
	}
	s.expect(original, "undoing")
}

type suite struct {
	*testing.T
	Case
	client *protocol.Client
}

// plan returns the best candidate, or the reason why the backend declines.
func (s suite) plan() (plugins.Candidate, error) {
	candidates, err := s.client.Plan(s.Context(), s.Subject, s.Finding)
	if _, declined := errors.AsType[*plugins.Declined](err); err != nil && !declined {
		s.Fatalf("Plan: %v", err)
	}
	if len(candidates) == 0 {
		return plugins.Candidate{}, err
	}
	return candidates[0], nil
}

// read returns the values that must stay as they are, by the expectations' positions.
func (s suite) read(expectations []plugins.Expectation) map[int]string {
	values := map[int]string{}
	for i, e := range expectations {
		if err := e.Validate(); err != nil {
			s.Fatalf("invalid expectation: %v", err)
		}
		if e.Unchanged && e.Script != "" {
			values[i] = s.valueOf(e)
		}
	}
	return values
}

func (s suite) checkExpectations(expectations []plugins.Expectation, before map[int]string) {
	for i, e := range expectations {
		if e.Script == "" {
			continue
		}
		if got, want := s.valueOf(e), cmp.Or(before[i], e.Equals); got != want {
			s.Errorf("after the change, %s is %q, not %q", e.What, got, want)
		}
	}
}

func (s suite) valueOf(e plugins.Expectation) string {
	out, err := remote.Output(s.Context(), cmp.Or(s.Subject.Task, s.Subject.Admin), remote.Script{Text: e.Script})
	if err != nil {
		s.Fatalf("reading %s: %v", e.What, err)
	}
	return strings.TrimRight(string(out), "\n")
}

func (s suite) undo(applied plugins.Change) plugins.Change {
	change, err := s.client.Undo(s.Context(), s.Subject, applied)
	if err != nil {
		s.Fatalf("Undo: %v", err)
	}
	return change
}

// undoAroundEdit applies the change, appends a comment to its text files, and
// expects Undo to leave just that comment.
func (s suite) undoAroundEdit(change plugins.Change) {
	const comment = "# a later edit\n"
	var later, cleanUp plugins.Change
	for _, e := range change.Files {
		if text := e.After.String(); utf8.ValidString(text) && !strings.Contains(text, "\x00") {
			later.Files = append(later.Files, plugins.Edit{Path: e.Path, Before: e.After, After: plugins.Text(text + comment)})
			cleanUp.Files = append(cleanUp.Files, plugins.Edit{
				Path: e.Path, Before: plugins.Text(e.Before.String() + comment), After: e.Before,
			})
		}
	}
	later.Summary, cleanUp.Summary = "add a comment", "remove the comment"
	s.execute(change)
	s.execute(later)
	s.execute(s.undo(change))
	s.execute(cleanUp)
}

// execute makes a change as eetune would, without the journal.
func (s suite) execute(c plugins.Change) {
	if err := c.Validate(); err != nil {
		s.Fatalf("invalid change: %v", err)
	}
	for _, e := range c.Files {
		now, err := plugins.ReadFile(s.Context(), s.Subject.Admin, e.Path)
		if err != nil || !now.Equal(e.Before) {
			s.Fatalf("%s: %s holds %q, not %q (%v)", c.Summary, e.Path, now, e.Before, err)
		}
		if e.After == nil {
			s.sh("rm -f "+remote.Quote(e.Path), nil)
		} else {
			s.sh("cat >"+remote.Quote(e.Path), e.After.Data)
		}
	}
	for _, v := range c.Settings {
		before := s.sh(v.Get, nil)
		s.sh(fmt.Sprintf("set -- %s\n%s", remote.Quote(v.After), v.Set), nil)
		if after := s.sh(v.Get, nil); before != v.Before || after != v.After {
			s.Fatalf("%s went from %q to %q, not from %q to %q", v.Name, before, after, v.Before, v.After)
		}
	}
}

func (s suite) snapshot() []string {
	script := "find"
	for _, dir := range s.Watch {
		script += " " + remote.Quote(dir)
	}
	return strings.Split(s.sh(script+" -type f -exec cksum {} + | sort", nil), "\n")
}

func (s suite) expect(want []string, doing string) {
	got := s.snapshot()
	differing := slices.DeleteFunc(slices.Concat(got, want), func(line string) bool {
		return slices.Contains(got, line) && slices.Contains(want, line)
	})
	if len(differing) > 0 {
		s.Errorf("after %s, these files differ:\n%s", doing, strings.Join(differing, "\n"))
	}
}

func (s suite) sh(script string, stdin []byte) string {
	out, err := remote.Output(s.Context(), s.Subject.Admin, remote.Script{Text: script, Stdin: stdin})
	if err != nil {
		s.Fatalf("%s: %v", script, err)
	}
	return strings.TrimRight(string(out), "\n")
}
