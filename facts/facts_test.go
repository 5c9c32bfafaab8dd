package facts

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/eetune/eetune/remote"
)

const linux = `uname Linux web 6.1.0 x86_64
id uid=1000(ops) gid=1000(ops) groups=1000(ops),27(sudo)
limit Limit                     Soft Limit           Hard Limit           Units
limit Max stack size            8388608              unlimited            bytes
limit Max open files            4096                 8192                 files
os-release ID="rocky"
os-release VERSION_ID="9.3"
`

// The figures are those of FreeBSD 13.2 with 4 GiB.
const freeBSD = `uname FreeBSD web 13.2-RELEASE amd64
id uid=0(root) gid=0(wheel) groups=0(wheel)
ulimit s 524288 524288
ulimit n 117630 117630
kern.maxfiles 130703
kern.maxfilesperproc 117630
kern.boottime { sec = 1798218000, usec = 5 } Fri Dec 25 17:00:00 2026
hw.physmem 4282888192
security.jail.jailed 1
init rc.d
`

func mustParse(t *testing.T, output string, python Python) Facts {
	t.Helper()
	f, err := parse(output, python)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestFreeBSDJail(t *testing.T) {
	f := mustParse(t, freeBSD, Python{})
	got := fmt.Sprintln(f.Container, f.MaxFiles, f.NofileSoft, f.Limits["stack"].Soft, f.MemoryBytes,
		f.System().JournalDir, f.Init, f.Machine)
	if want := "jail 130703 117,630 536,870,912 4282888192 /var/db/eetune rc.d sec = 1798218000, usec = 5\n"; got != want ||
		!strings.HasPrefix(f.NofileSource, "kern.maxfilesperproc") {
		t.Errorf("got %q from %q", got, f.NofileSource)
	}
}

func TestThisMachine(t *testing.T) {
	f, err := Gather(t.Context(), remote.Shell(remote.Local()), Python{Fallback: []string{"no such; python", "sh"}})
	if err != nil || f.UID != os.Getuid() || f.NofileSoft < 20 || f.MemoryBytes == 0 ||
		!strings.HasSuffix(f.Interpreter, "/sh") || f.InterpreterStamp == "" {
		t.Fatalf("got %+v, %v", f, err)
	}
	if text, err := os.ReadFile("/proc/sys/fs/nr_open"); err == nil &&
		strings.TrimSpace(string(text)) != strconv.FormatInt(f.NrOpen, 10) {
		t.Errorf("fs.nr_open is %d, want %s", f.NrOpen, text)
	}
}

func TestNofileSourceFollowsPAM(t *testing.T) {
	for entries, want := range map[string]string{
		"a:1:* - nofile 4096":                                        "a:1",
		"a:1:ops soft nofile 4096|b:1:* soft nofile 99":              "a:1",
		"a:1:@sudo soft nofile 4096|b:1:* soft nofile 99":            "a:1",
		"a:1:ops soft nofile 99|b:7:1000: soft nofile 4096 # ranged": "b:7",
		"a:1:#* - nofile 4096|a:2:* hard nofile 4096":                "inherited",
		"a:1:ops Soft NOFILE 4096|a:2:OPS soft nofile 99":            "a:1",
		"a:1:* - nofile 99":                                          "inherited",
		"a:1:other - nofile 4096|a:2::999 - nofile 4096":             "inherited",
	} {
		f := mustParse(t, linux+"pam "+strings.ReplaceAll(entries, "|", "\npam ")+"\n", Python{})
		if !strings.HasPrefix(f.NofileSource, want) {
			t.Errorf("%s: source %q, want %s", entries, f.NofileSource, want)
		}
	}
}

func TestOnlyDebianSparesRootFromWildcards(t *testing.T) {
	for distribution, want := range map[string]string{"rocky": "a:1", "debian": "inherited"} {
		asRoot := strings.NewReplacer("1000(ops)", "0(root)", "rocky", distribution).Replace(linux)
		if f := mustParse(t, asRoot+"pam a:1:* - nofile 4096\n", Python{}); !strings.HasPrefix(f.NofileSource, want) {
			t.Errorf("%s: source %q, want %s", distribution, f.NofileSource, want)
		}
	}
}

func TestInterpreterIsAnsibles(t *testing.T) {
	found := "python /usr/bin/python\t/usr/bin/python\t\npython python3.12\t/opt/bin/python3.12\t\n" +
		"python /usr/bin/python3\t/usr/bin/python3\t\n"
	table := map[string]map[string]string{"rocky": {"8": "/usr/libexec/platform-python",
		"9": "/usr/bin/python3", "10": "/nowhere"}}
	fallback := []string{"python3.13", "python3.12", "/usr/bin/python3"}
	for want, python := range map[string]Python{
		"/opt/bin/python3.12":   {Configured: "auto_silent", Fallback: fallback},
		"/usr/bin/python3":      {Configured: "auto", Fallback: fallback, ByDistribution: table},
		"/usr/bin/python":       {Configured: "auto_legacy", Fallback: fallback, ByDistribution: table},
		"limits -n 1024 python": {Configured: "limits -n 1024 python"},
		"":                      {Fallback: []string{"python2"}},
	} {
		if got := mustParse(t, linux+found, python).Interpreter; got != want {
			t.Errorf("%+v: got %q, want %q", python, got, want)
		}
	}
}

func TestInterpreterStaysText(t *testing.T) {
	out, err := remote.Output(t.Context(), remote.Shell(remote.Local()),
		remote.Script{Text: "HOME=/h; printf '[%s]' " + ShellCommand(`~/py "a b" $(id) ;`)})
	if string(out) != "[/h/py][a b][$(id)][;]" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestLimitsSurviveParsingAndJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		soft := random.Int64() >> random.IntN(63)
		f := mustParse(t, strings.Replace(linux, "4096                 8192", fmt.Sprint(soft, " unlimited"), 1), Python{})
		var back Facts
		data, _ := json.Marshal(f)
		if err := json.Unmarshal(data, &back); err != nil || back.NofileSoft != Limit(soft) || back.NofileHard != Unlimited {
			t.Fatalf("%d became %s (%v)", soft, data, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(linux + "pam a:1:@10:20 - nofile -1\npython a\tb\t1 2 3 4 5 6\n")
	f.Add(freeBSD)
	f.Fuzz(func(t *testing.T, output string) {
		facts, err := parse(output, Python{Fallback: []string{"a"},
			ByDistribution: map[string]map[string]string{"rocky": {"9": "a"}}})
		if err == nil && (facts.OS == "" || facts.NofileSoft < 0 || facts.NofileSource == "") {
			t.Errorf("accepted %+v", facts)
		}
	})
}
