package capfile

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// A recordedCase holds the answers that FreeBSD's own code gave for one file.
type recordedCase struct {
	File    string
	CapMkdb struct {
		Exit, Records int
		Stderr        []string
		DBExists      bool `json:"db_exists"`
	} `json:"cap_mkdb"`
	Queries []struct {
		UID      int
		Class    string `json:"pw_class"`
		Soft     int64  `json:"inherited_soft"`
		Hard     int64  `json:"inherited_hard"`
		Ceiling  int64  `json:"maxfilesperproc"`
		Text, DB map[string]any
	}
}

func readCase(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "cases", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func recordedCases(t testing.TB) []recordedCase {
	t.Helper()
	var all struct{ Cases []recordedCase }
	if err := json.Unmarshal(readCase(t, "expected.json"), &all); err != nil {
		t.Fatal(err)
	}
	return all.Cases
}

// fataler is what testing.T and rapid.T have in common.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func parse[T string | []byte](t fataler, text T) *File {
	t.Helper()
	f, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("Parse: %v", err)
	}
	return f
}

// answer puts a lookup in the form of the recording.
func answer(class Class, err error, soft, hard, ceiling int64) map[string]any {
	if failed, ok := errors.AsType[*LookupError](err); ok {
		return map[string]any{"error": string(failed.Fault)}
	}
	asked := func(l Limit, inherited int64) any {
		switch {
		case !l.Set:
			return float64(inherited)
		case l.Value == Infinity:
			return "infinity"
		}
		return float64(l.Value)
	}
	newSoft, newHard := class.Apply(soft, hard, ceiling)
	return map[string]any{
		"class": class.Name, "record": class.Record, "fell_back": class.FellBack, "bad_value": class.BadValue,
		"asked_soft": asked(class.Soft, soft), "asked_hard": asked(class.Hard, hard),
		"soft": float64(newSoft), "hard": float64(newHard),
	}
}

func TestAgreesWithFreeBSD(t *testing.T) {
	cases, queries := recordedCases(t), 0
	for _, c := range cases {
		queries += len(c.Queries)
		t.Run(c.File, func(t *testing.T) {
			f := parse(t, readCase(t, c.File))
			compiled, got := f.Compile(), c.CapMkdb
			got.Exit, got.Records, got.Stderr, got.DBExists = compiled.Status, compiled.Records, compiled.Stderr, compiled.DB != nil
			if diff := cmp.Diff(c.CapMkdb, got, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("cap_mkdb (-want +got):\n%s", diff)
			}
			for _, q := range c.Queries {
				user := User{UID: q.UID, Class: q.Class}
				class, err := f.Class(user)
				if diff := cmp.Diff(q.Text, answer(class, err, q.Soft, q.Hard, q.Ceiling)); diff != "" {
					t.Errorf("%+v, from the text (-want +got):\n%s", user, diff)
				}
				if compiled.DB != nil {
					class, err = compiled.DB.Class(user)
				}
				if diff := cmp.Diff(q.DB, answer(class, err, q.Soft, q.Hard, q.Ceiling)); diff != "" {
					t.Errorf("%+v, from the database (-want +got):\n%s", user, diff)
				}
			}
		})
	}
	if len(cases) != 46 || queries != 147 {
		t.Errorf("ran %d files and %d queries, want 46 and 147", len(cases), queries)
	}
}

func TestOddities(t *testing.T) {
	const base = "default:umask=022:\n"
	tests := []struct {
		name, text, want string
		breaks           bool
	}{
		{"CRLF", "# note\r\ndefault:\\\r\n\t:umask=022:\r\n", "line 2: the line ends in CR LF", true},
		{"byte order mark", "\ufeff# note\n" + base, "line 1: FreeBSD reads the byte order mark", true},
		{"NUL", base + "a:\x00:\n", "line 2: a NUL byte", true},
		{"no final newline", base + "a:\\\n\t:tc=default:", "line 2: no newline closes", true},
		{"stray line", base + "oops\na:tc=default:\n", "line 2: cap_mkdb stops here", true},
		{"stray last line", base + "oops\n", "line 2: no colon follows", true},
		{"long name", base + strings.Repeat("n", 2000) + ":\n", "line 2: more than 1 KiB", true},
		{"loop", base + "a:tc=a:\n", `line 2: the tc= references of class "a" loop`, true},
		{"missing parent", base + "a:\\\n\t:tc=\x1b[2J:\n", `line 3: tc= names "\x1b[2J"`, true},
		{"duplicate", base + "a|default:\n", `line 2: class "default" is already defined on line 1`, true},
		{"an alias that repeats the name", base + "staff|staff:\n",
			`line 2: this record makes cap_mkdb say "ignored duplicate: staff"`, true},
		{"empty aliases", base + "a||:\nb||:\n", `line 3: this record makes cap_mkdb say "ignored duplicate: |"`, true},
		{"a line that starts with a backslash", base + "\t\n\\\n\t:\n",
			`line 3: this record makes cap_mkdb say "no name field: \t"`, true},
		{"no default", "root:\n", `there is no class "default"`, true},
		{"blank after backslash", base + "a:\\ \n", "line 2: a blank follows", false},
		{"missing backslash", base + "\t:openfiles=99:\n", "line 2: this line belongs to no class", false},
		{"dangling backslash", base + "a:\\\nb:\\\n\t:x:\n", `line 3: the line above ends in a backslash, so "b"`, false},
		{"live comment", base + "a:\\\n#\t:x=1:\\\n\t:y:\n", "line 3: # starts no comment", false},
		{"swallowed record", base + "# a \\\nb:x:\n", "line 3: the comment above", false},
		{"suffix", base + "a:\\\n\t:openfiles=64k:\n", `line 3: "openfiles=64k" is read as 64`, false},
		{"no number", base + "a:openfiles-cur=many:\n", "is no number", false},
		{"tiny", base + "a:openfiles#unlimited:\n", "is read as 0", false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			found := parse(t, test.text).Oddities()
			for _, o := range found {
				if strings.Contains(o.String(), test.want) && o.Breaks == test.breaks {
					return
				}
			}
			t.Errorf("got %+v, want %q with Breaks %v", found, test.want, test.breaks)
		})
	}
}

func TestSoundFilesHaveNoOddities(t *testing.T) {
	for _, name := range []string{"01-stock-like.conf", "02-stock-like-root-capped.conf", "15-tc-depth-32.conf",
		"17-aliases.conf", "21-cancel.conf", "42-latin1-bytes.conf", "43-long-record.conf"} {
		if found := parse(t, readCase(t, name)).Oddities(); len(found) > 0 {
			t.Errorf("%s: %v", name, found)
		}
	}
}

func TestRefusesWhatIsTooLarge(t *testing.T) {
	if _, err := Parse(make([]byte, MaxSize+1)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a file over the limit: %v", err)
	}
	bomb := "x:umask=022:\n"
	for name := "x"; len(name) < 31; name += "x" {
		bomb += name + "x:tc=" + name + ":tc=" + name + ":\n"
	}
	if _, err := Parse([]byte(bomb)); !errors.Is(err, ErrTooComplex) {
		t.Errorf("a record that doubles thirty times: %v", err)
	}
}

func TestDifferences(t *testing.T) {
	const text = "default:\\\n\t:umask=022:\nroot|Admin:tc=default:\nnews:x:\n"
	for edited, want := range map[string][]string{
		"# note\nnews:x:\nroot|Admin:\\\n  :tc=default:\ndefault:umask=022:\n": nil,
		strings.Replace(text, "022", "077", 1):                                 {"Admin", "default", "root"},
		strings.Replace(text, "news:x:\n", "mail:x:\n", 1):                     {"mail", "news"},
	} {
		got := parse(t, text).Compile().DB.Differences(parse(t, edited).Compile().DB)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q (-want +got):\n%s", edited, diff)
		}
	}
}
