package freebsd

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/eetune/eetune/plugins/capfile"
	"github.com/eetune/eetune/remote"
)

// limitOf returns the soft limit that a command gives to the shell it starts, or "refused".
func limitOf(t *testing.T, h *Host, command ...string) string {
	t.Helper()
	cmd := h.Command(t.Context(), command[0], append(command[1:], "/bin/sh", "-s")...)
	cmd.Stdin = strings.NewReader("ulimit -S -n\n")
	out, err := cmd.Output()
	if err != nil {
		return "refused"
	}
	return strings.TrimSpace(string(out))
}

// hangUp ends the connection that carries jexec, since it keeps the limits of its login.
func (h *Host) hangUp(t *testing.T) {
	_ = h.Command(t.Context(), "ssh", "-o", "ControlPath="+h.bin+"/jails", "-O", "exit", h.Name).Run() // there may be none
}

func login(h *Host, user string) []string {
	return []string{"ssh", "-o", "ControlPath=none", "-o", "BatchMode=yes", "-l", user, h.Name}
}

func jexec(user string) []string {
	if user == "" {
		return []string{"jexec", Jail}
	}
	return []string{"jexec", "-U", user, Jail}
}

// systemBehaviour holds the stand-in and the real system to the same answers.
func systemBehaviour(t *testing.T, h *Host) {
	for script, want := range map[string]string{
		`uname -s`:                          "FreeBSD",
		`sysctl -n fs.file-max`:             "sysctl: unknown oid 'fs.file-max'",
		`stat -c %a /etc`:                   "stat: illegal option -- c",
		`stat -f '%Lp %u %Sf' /etc/pwd.db`:  "644 0 -",
		`cp --preserve=all /etc/group /tmp`: "cp: illegal option -- -",
		`mv -T /tmp/a /tmp/b`:               "mv: illegal option -- T",
		`date -d @0`:                        "date: illegal option -- d",
		`head -n -1 /etc/group`:             "head: illegal line count -- -1",
		`echo abc | wc -c`:                  "       4",
		`echo aab | sed 's/a\+/X/'`:         "aab",
		`command -v setsid || echo 0`:       "0",
		`pw usershow nosuch`:                "pw: no such user `nosuch'",
		`jexec nosuch true`:                 `jexec: jail "nosuch" not found`,
		`jls name | grep ` + Jail:           Jail,
		`limits -S -n 99 sh -c 'ulimit -n'`: "99",
	} {
		if out, _ := h.Try(script); strings.Split(out, "\n")[0] != want {
			t.Errorf("%s: got %q, want %q", script, out, want)
		}
	}
	out, _ := h.Command(t.Context(), "ssh", "-l", "root", h.Name, "echo $(id -u)").CombinedOutput()
	if !strings.Contains(string(out), "Illegal variable name") {
		t.Logf("root's shell is not csh: %s", out)
		if !h.Real {
			t.Fail()
		}
	}

	h.Preserve(t)
	high := limitOf(t, h, login(h, "root")...)
	const capped = `printf 'default:openfiles-cur=900:\n' >/etc/login.conf`
	for _, step := range []struct {
		what, script string
		command      []string
		want         string
	}{
		{"the database hides the text", capped, login(h, User), high},
		{"a new login reads the database", "cap_mkdb /etc/login.conf", login(h, User), "900"},
		{"a writable file is ignored", "chmod 666 /etc/login.conf", login(h, "root"), "other"},
		{"a broken class cannot log in", "chmod 644 /etc/login.conf; echo default:tc=gone: >/etc/login.conf; " +
			"cap_mkdb /etc/login.conf", login(h, "root"), "refused"},
		{"root reads its own file", capped + "; cap_mkdb /etc/login.conf; echo me:openfiles-cur=600: >/root/.login_conf",
			login(h, "root"), "600"},
		{"plain jexec ignores the jail's classes",
			InJail(strings.Replace(capped, "900", "800", 1) + "; cap_mkdb /etc/login.conf"), jexec(""), "other"},
		{"jexec -U applies them", ":", jexec(User), "800"},
	} {
		h.Sh(t, step.script)
		got := limitOf(t, h, step.command...)
		if step.want == "other" && !slices.Contains([]string{"900", "800", "refused"}, got) {
			continue
		}
		if got != step.want {
			t.Errorf("%s: got %s, want %s", step.what, got, step.want)
		}
	}
	h.hangUp(t)
}

// errnoText is a stale errno, which nothing can predict.
var errnoText = regexp.MustCompile(`(file argument): .*`)

// damage makes a few edits of the kinds that trip the parser.
func damage(random *rand.Rand, text string) string {
	pieces := []string{"", "\n", "\\", "\\\n", ":", "|", "#", "@", " ", "\r", "tc=", "tc=root:", "tc@:", "default", "\nroot|"}
	for range 1 + random.IntN(4) {
		at := random.IntN(len(text) + 1)
		text = text[:at] + pieces[random.IntN(len(pieces))] + text[min(len(text), at+random.IntN(3)):]
	}
	return text
}

// capMkdbAgrees has the real cap_mkdb compile every recorded case, damaged copies
// of them and a file that spans many pages, and compares all with the prediction.
func capMkdbAgrees(t *testing.T, h *Host) {
	paths, err := filepath.Glob("../../plugins/capfile/testdata/cases/*.conf")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	texts := map[string]string{"large": "default:umask=022:\n"}
	for i := range 40 {
		texts["large"] += fmt.Sprintf("c%d|class %[1]d:x=%s:tc=default:\n", i, strings.Repeat("y", i*i*6))
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[filepath.Base(path)] = string(data)
		for i := 0; i < 10 && len(data) < 1000; i++ {
			texts[fmt.Sprint(filepath.Base(path), ", damaged ", i)] = damage(random, string(data))
		}
	}
	for name, text := range texts {
		file, err := capfile.Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		out, _ := h.Try(`cd "$(mktemp -d)" && printf %s ` + remote.Quote(text) +
			` >f && cap_mkdb -v f; echo "status $?"; od -An -v -tx1 f.db; rm -r "$PWD"`)
		out = errnoText.ReplaceAllString(out, "$1")
		want := file.Compile()
		if want.DB != nil {
			want.Stderr = append(want.Stderr, fmt.Sprintf("cap_mkdb: %d capability records", want.Records))
		}
		dump, ok := strings.CutPrefix(out, fmt.Sprintf("%s\nstatus %d\n", strings.Join(want.Stderr, "\n"), want.Status))
		if !ok {
			t.Errorf("%s: got %.200q, want %q and status %d for %q", name, out, want.Stderr, want.Status, text)
		}
		if !ok || want.DB == nil {
			continue
		}
		data, _ := hex.DecodeString(strings.Join(strings.Fields(dump), ""))
		if db, err := capfile.ReadDB(data); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if odd := db.Differences(want.DB); len(odd) > 0 {
			t.Errorf("%s: the records %q are not as predicted for %q", name, odd, text)
		}
	}
	t.Logf("compared %d files", len(texts))
}
