package loginconfcmd

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

const conf = "default:\\\n\t:openfiles=unlimited:\nroot:\\\n\t:tc=default:\nbare:\nlost:tc=gone:\n"

// run runs the command in a folder whose login.conf holds text.
func run(t *testing.T, text, args string) (stdout, stderr string, status int) {
	t.Helper()
	if err := os.WriteFile("login.conf", []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	var out, errs strings.Builder
	root := &cobra.Command{Use: "eetune", SilenceUsage: true}
	root.PersistentFlags().String("format", "text", "")
	root.AddCommand(New())
	root.SetOut(&out)
	root.SetErr(&errs)
	root.SetArgs(strings.Fields("login-conf " + args))
	if err := root.Execute(); err != nil {
		status = 1
		if coded, ok := errors.AsType[unusable](err); ok {
			status = coded.ExitCode()
		}
	}
	return out.String(), errs.String(), status
}

func TestAnswers(t *testing.T) {
	tests := []struct {
		name, text, args, stdout, stderr string
		status                           int
	}{
		{"root", conf, "login.conf --uid 0 --format json", `{"class":"root","record":"root","soft":"infinity","hard":"infinity"`,
			`line 6: tc= names "gone"`, 0},
		{"no limit set", conf, "login.conf --uid 5 --class bare --format json", `"soft":null,"hard":null`, "", 0},
		{"as text", conf, "login.conf --uid 5 --class nosuch",
			"class   \"default\"\nrecord  \"default\"\nsoft    infinity\n", "", 0},
		{"locked out", conf, "login.conf --uid 5 --class lost --format json", `{"error":"tc_unresolved"}`, "cannot log in", 2},
		{"empty file", "", "login.conf --uid 0 --format json", `{"error":"no_default"}`, "no class", 2},
		{"too large", strings.Repeat("#", 1<<20+1), "login.conf", "", "larger than 1 MiB", 1},
		{"endless", "", "/dev/zero", "", "larger than 1 MiB", 1},
		{"missing", "", "nosuch.conf", "", "no such file", 1},
		{"half an edit", conf, "login.conf --nofile 1024", "", "output", 1},
		{"useless limit", conf, "login.conf --nofile 0 --output new --format json", `{"error":"cannot_cap"}`,
			"choose 16 or more", 2},
		{"unwritable", conf, "login.conf --nofile 1024 --output no/such/dir", "", "--output", 1},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			stdout, stderr, status := run(t, test.text, test.args)
			if status != test.status || !strings.Contains(stdout, test.stdout) || !strings.Contains(stderr, test.stderr) {
				t.Errorf("status %d, stdout %q, stderr %q", status, stdout, stderr)
			}
			if left, _ := os.ReadDir("."); len(left) != 1 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestWritesTheCappedFile(t *testing.T) {
	t.Chdir(t.TempDir())
	stdout, _, status := run(t, conf, "login.conf --uid 1001 --nofile 4096 --output login.conf")
	if status != 0 || !strings.Contains(stdout, `pw usermod -u 1001 -L "eetune-1001"`) {
		t.Fatalf("status %d, stdout %q", status, stdout)
	}
	written, err := os.ReadFile("login.conf")
	if err != nil || !strings.HasPrefix(string(written), conf) {
		t.Fatalf("wrote %q, %v", written, err)
	}
	for args, want := range map[string]string{
		"--uid 1001 --class eetune-1001": `"soft":4096,"hard":"infinity"`,
		"--uid 1002":                     `"soft":"infinity"`,
	} {
		if stdout, _, _ := run(t, string(written), "login.conf --format json "+args); !strings.Contains(stdout, want) {
			t.Errorf("%s: got %s, want %s", args, stdout, want)
		}
	}
}
