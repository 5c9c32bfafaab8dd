package journal

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/eetune/eetune/plugins"
)

const conflict = "(conflict)"

// withoutOwnLines runs own_lines.awk as a record's script does.
func withoutOwnLines(t *testing.T, before, after, now string) string {
	hunks := formatHunks(hunksOf(edit(before, after)))
	if hunks == nil {
		return conflict
	}
	dir := t.TempDir()
	for name, text := range map[string]string{"program": ownLinesScript, "hunks": hunks.String(),
		"before": before, "after": after} {
		if err := os.WriteFile(dir+"/"+name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var stderr strings.Builder
	cmd := exec.Command("awk", strings.Fields("-f program part=1 hunks part=2 before part=3 after part=4 -")...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = dir, []string{"LC_ALL=C"}, strings.NewReader(now+"\n"), &stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() == 1 && stderr.Len() == 0 {
		return conflict
	} else if err != nil {
		t.Fatalf("awk: %v: %s", err, &stderr)
	}
	return string(out)
}

func edit(before, after string) plugins.Edit {
	return plugins.Edit{Before: plugins.Text(before), After: plugins.Text(after)}
}

func TestOwnLinesAndDrift(t *testing.T) {
	t.Parallel()
	// A bar stands for the end of a line.
	const classes, capped = `a:\|:cap:\|:x:|b:\|:x:|`, `a:\|:cap:\|:x:|b:\|:cap:\|:x:|`
	for name, test := range map[string]struct {
		before, after, now, want string
		intact                   bool
	}{
		"lines around":                  {"a|", "a|own 1|", "top|a|own 1|end|", "top|a|end|", true},
		"a line between":                {"", "# note|own 1|", "# note|# mine|own 1|", "# mine|", true},
		"no last newline now":           {"a|", "a|own 1|", "a|own 1|end", "a|end", true},
		"no last newline before":        {"a", "a|own 1|", "a|own 1|end|", "a|end|", true},
		"line ends converted":           {"a|", "a|own 1|", "a\r|own 1\r|", "a\r|", true},
		"numbers are text":              {"1|", "1|1.0|", "1|1.0|1.00|", "1|1.00|", true},
		"another line removed":          {"a|b|", "a|b|own 1|", "b|own 1|", "b|", true},
		"a value replaced":              {"a|v=1|", "a|v=2|", "a|v=2|end|", "a|v=1|end|", true},
		"a line removed":                {"a|b|c|", "a|c|", "a|c|end|", "a|b|c|end|", true},
		"the same line elsewhere":       {classes, capped, capped + "c:|", classes + "c:|", true},
		"the same line added":           {classes, capped, capped + `c:\|:cap:\|:x:|`, classes + `c:\|:cap:\|:x:|`, false},
		"a line that may override":      {"a|", "a|own 1|", "a|own 1|own 2|", "a|own 2|", false},
		"already out":                   {"a|", "a|own 1|", "a|end|", "a|end|", false},
		"out, but for the same line":    {classes, capped, classes + "c:|", classes + "c:|", false},
		"own line edited":               {"a|", "a|own 1|", "a|own 2|", conflict, false},
		"the value replaced again":      {"v=1|", "v=2|", "v=3|", conflict, false},
		"a line inside continued lines": {"a|", `a|own:\|:x:|`, `a|own:\|:mine:\|:x:|`, conflict, false},
		"lines moved":                   {"a|b|c|", "b|c|a|", "b|c|a|end|", conflict, false},
		"binary":                        {"\x00|", "\x00|own|", "\x00|own|end|", conflict, false},
	} {
		text := strings.NewReplacer("|", "\n").Replace
		before, after, now := text(test.before), text(test.after), text(test.now)
		if got := withoutOwnLines(t, before, after, now); got != text(test.want) {
			t.Errorf("%s: got %q, want %q", name, got, text(test.want))
		}
		if got := intact(edit(before, after), plugins.Text(now)); got != test.intact {
			t.Errorf("%s: intact is %t", name, got)
		}
	}
}

func TestAnyEditOfAProgramIsDrift(t *testing.T) {
	if intact(plugins.Edit{After: plugins.Text("#!/bin/sh\nexec python\n"), Executable: true},
		plugins.Text("#!/bin/sh\nexit\nexec python\n")) {
		t.Error("it counts as intact")
	}
}

// Lines of three authors are shuffled together, and taking out eetune's must leave just the other two's.
func TestOnlyOwnLinesGo(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		all := []string{"own\n"}
		for i := range random.IntN(12) {
			all = append(all, []string{"old\n", "\n", fmt.Sprintf("old%d\n", i), fmt.Sprintf("own%d\n", i),
				fmt.Sprintf("later%d\n", i)}[random.IntN(5)])
		}
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		without := func(authors ...string) string {
			return strings.Join(slices.DeleteFunc(slices.Clone(all), func(line string) bool {
				return slices.ContainsFunc(authors, func(author string) bool { return strings.HasPrefix(line, author) })
			}), "")
		}
		before, after, now := without("own", "later"), without("later"), without()
		if got := withoutOwnLines(t, before, after, now); got != without("own") ||
			!intact(edit(before, after), plugins.Text(now)) {
			t.Errorf("%q to %q, and now %q: got %q", before, after, now, got)
		}
	}
}

func FuzzOwnLines(f *testing.F) {
	f.Add("a\nb\n", "a\nown\nb\n", "a\nown\nb\nend\n")
	f.Add("v=1\n\n", "v=2\\\n\n\n", "\r\nv=2\\\n\n\n")
	f.Fuzz(func(t *testing.T, before, after, now string) {
		if strings.Contains(now, "\x00") {
			return // the script leaves such a file alone
		}
		got := withoutOwnLines(t, before, after, now)
		left, own := lines(plugins.Text(got)), lines(plugins.Text(after))
		for _, line := range lines(plugins.Text(now)) {
			if got != conflict && line != "" && !slices.Contains(own, line) && !slices.Contains(left, line) {
				t.Errorf("someone else's line %q is gone from %q", line, got)
			}
		}
	})
}
