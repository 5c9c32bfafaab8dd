package cfgfile

import (
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

var settings = []Setting{
	{Section: "defaults", Key: "forks", Value: "20", Comment: "eetune: more"},
	{Section: "ssh_connection", Key: "ssh_args", Value: "-C -o Own=1", Addition: " -o Own=1", Comment: "eetune: share"},
}

func TestAnEditIsWhatAPersonWouldWrite(t *testing.T) {
	for old, want := range map[string]string{
		"":                                  "[defaults]\n# eetune: more\nforks = 20\n",
		"[defaults]\r\na=b":                 "[defaults]\r\na=b\r\n# eetune: more\r\nforks = 20",
		"[defaults]\n  Forks : 5 ; why\n":   "[defaults]\n  # eetune: more; it was 5\n  Forks : 20 ; why\n",
		"[defaults]\na = b\n c\n\n# x\n[x]": "[defaults]\na = b\n c\n# eetune: more\nforks = 20\n\n# x\n[x]",
	} {
		if got, _, err := Set(old, settings[0]); got != want {
			t.Errorf("%q became %q, want %q (%v)", old, got, want, err)
		}
	}
}

func TestWordsGoInsideTheQuotesThatAnsibleTakesOff(t *testing.T) {
	const section = "[ssh_connection]\n# eetune: share\nssh_args = "
	for old, want := range map[string]string{
		`"-C -4"`:      `"-C -4 -o Own=1"`,
		`'-C' ; why`:   `'-C -o Own=1' ; why`,
		`-o Proxy="a"`: `-o Proxy="a" -o Own=1`,
		`"-o A=\"b\"`:  `"-o A=\"b\" -o Own=1`,
	} {
		text, edit, err := Set("[ssh_connection]\nssh_args = "+old, settings[1])
		if drift, _ := Drift(text, edit); text != section+want || drift != "" {
			t.Errorf("%s became %q (%v), with drift %q", old, text, err, drift)
		}
	}
	// Version 1.1 added them after the closing quote.
	if got, err := Undo(section+`"-C" -o Own=1`, Edit{Setting: settings[1]}); got != "[ssh_connection]\nssh_args = \"-C\"" {
		t.Errorf("got %q (%v)", got, err)
	}
}

func TestUndoLeavesLaterEdits(t *testing.T) {
	for _, c := range []struct {
		setting           Setting
		old, from, to, is string
	}{
		{settings[0], "[defaults]\n", "= 20", "= 30", "[defaults]\nforks = 30\n"},
		{settings[0], "", "= 20\n", "= 20\nown = 1\n", "[defaults]\nown = 1\n"},
		{settings[1], "[ssh_connection]\nssh_args = -4\n", "Own=1", "Own=1 -q", "[ssh_connection]\nssh_args = -4 -q\n"},
	} {
		text, edit, _ := Set(c.old, c.setting)
		if got, err := Undo(strings.Replace(text, c.from, c.to, 1), edit); got != c.is {
			t.Errorf("got %q, want %q (%v)", got, c.is, err)
		}
	}
}

func roundTrip(t *testing.T, old string) (text string) {
	text, edits := old, []Edit{}
	for _, s := range settings {
		edited, edit, err := Set(text, s)
		if err != nil {
			return ""
		}
		text, edits = edited, append([]Edit{edit}, edits...)
	}
	back := text
	for _, edit := range edits {
		back, _ = Undo(back, edit)
	}
	if back != old {
		t.Fatalf("%q became %q, and then %q", old, text, back)
	}
	return text
}

// Ansible reads the file with Python's configparser, so that is the judge.
const compare = `
import configparser, json, sys
def read(text):
    parser = configparser.ConfigParser(inline_comment_prefixes=(";",), interpolation=None)
    parser.read_string(text)
    return {(section, key): value for section in parser.sections() for key, value in parser.items(section)}
for old, new in json.load(sys.stdin):
    want, args = read(old), ("ssh_connection", "ssh_args")
    value = want.get(args) or "-C"
    closing = value[-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else ""
    want["defaults", "forks"], want[args] = "20", value.removesuffix(closing) + " -o Own=1" + closing
    if read(new) != want:
        sys.exit(repr((old, new)))
`

func TestOnlyTheSettingChangesAndUndoRestoresEveryByte(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lines := []string{"[ssh_connection]", "[defaults]", "[other] ; x", "", "  ", "# forks = 1", "; x", "forks=5", "FORKS : 7 ; x",
		"ssh_args = -4", `ssh_args = "-4"`, "ssh_args = '-4", " -q'", `ssh_args = ""`, "ssh_args=", "a = b;c", " more", "\tk = é",
		"\x1cpython = space", "\x1f"}
	var pairs [][2]string
	for len(pairs) < 3000 {
		chosen := []string{lines[random.IntN(3)]}
		for range random.IntN(7) {
			chosen = append(chosen, lines[random.IntN(len(lines))])
		}
		old := strings.Join(chosen, []string{"\n", "\r\n"}[random.IntN(2)])
		if text := roundTrip(t, old); text != "" {
			pairs = append(pairs, [2]string{old, text})
		}
	}
	input, _ := json.Marshal(pairs)
	python := exec.Command("python3", "-c", compare)
	python.Stdin = strings.NewReader(string(input))
	if out, err := python.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func FuzzSetAndUndo(f *testing.F) {
	f.Add("[defaults]\r\nforks: 5 ; x\r\n[ssh_connection]\r\nssh_args = a\r\n  b")
	f.Add("[defaults]\n\x1c0=") // only Python takes this indent for a space
	f.Fuzz(func(t *testing.T, old string) {
		if !strings.Contains(old, "eetune") { // a copy of eetune's own comment may go in its place
			roundTrip(t, old)
		}
	})
}
