package words

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"pgregory.net/rapid"

	"github.com/eetune/eetune/testinfra/lab"
)

func TestSplit(t *testing.T) {
	for line, want := range map[string][]string{
		"":                                 nil,
		`-o  ProxyCommand="nc %h $P" ''`:   {"-o", "ProxyCommand=nc %h $P", ""},
		`a\ b "c\"d\e" 'f\' #g` + "\n~/*h": {"a b", `c"d\e`, `f\`, "#g", "~/*h"},
	} {
		if got, err := Split(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v", line, got, err)
		}
	}
	for _, line := range []string{`'a`, `"a`, `a\`} {
		if got, err := Split(line); err == nil {
			t.Errorf("%q: got %q", line, got)
		}
	}
}

// TestSplitAgreesWithShlexWhereShellquoteDoesNot is the reason why Split is not the library's.
func TestSplitAgreesWithShlexWhereShellquoteDoesNot(t *testing.T) {
	lab.Need(t, "python3")
	for _, line := range []string{`-o ProxyCommand="sh -c 'nc \$HOST %p'"`, "-C\r\n-A", "a \\\nb"} {
		out, err := exec.Command("python3", "-c", `import shlex, sys; print(*shlex.split(sys.argv[1]), sep="|", end="")`,
			line).Output()
		if err != nil {
			t.Fatal(err)
		}
		if ours, _ := Split(line); strings.Join(ours, "|") != string(out) {
			t.Errorf("%q: got %q, and Python %q", line, ours, out)
		}
		if theirs, _ := shellquote.Split(line); strings.Join(theirs, "|") == string(out) {
			t.Errorf("%q: the library now agrees with Python; use it", line)
		}
	}
}

func TestSplitUndoesJoin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		args := rapid.SliceOf(rapid.String()).Draw(t, "args")
		if got, err := Split(Join(args)); err != nil || !slices.Equal(got, args) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func FuzzSplit(f *testing.F) {
	f.Add(`-o "a b" 'c'\''d'`)
	f.Fuzz(func(t *testing.T, line string) {
		args, _ := Split(line)
		if again, err := Split(Join(args)); err != nil || !slices.Equal(again, args) {
			t.Errorf("%q became %q, %v", args, again, err)
		}
	})
}

func TestShellsReadJoinAlike(t *testing.T) {
	args := []string{"", "it's", `\`, `\\'`, "!!", "a!b", "$HOME `id` $(id)", "~", "*", "a=b", "%1", "{a,b}", "ü;&|#"}
	for _, shell := range []string{"sh", "bash", "tcsh", "fish"} {
		t.Run(shell, func(t *testing.T) {
			lab.Need(t, shell)
			cmd := exec.Command(shell, "-c", Join(append([]string{"printf", `%s\n`}, args...)))
			cmd.Env = append(cmd.Environ(), "HOME="+t.TempDir())
			if out, err := cmd.Output(); err != nil || string(out) != strings.Join(args, "\n")+"\n" {
				t.Errorf("got %q, %v", out, err)
			}
		})
	}
}
