package resident

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// These stand in for Ansible's two wrappers, with only the lines that are read. testinfra/fast runs the real ones.
var wrappers = map[string]string{
	"older": "#!python\n_ANSIBALLZ_WRAPPER = True\n    requested_soft = min(existing_hard, 512)\n\n    ZIPDATA = \"\"\"%s\"\"\"\n" +
		"    def invoke_module():\n        runpy.run_module(mod_name='ansible.modules.own', init_globals=dict(\n    ANSIBALLZ_PARAMS = %s\n",
	"newer": "#!python\n_ANSIBALLZ_WRAPPER = True\nif __name__ == \"__main__\":\n    _ansiballz_main(\nzip_data='%s',\nparams=%s,\n" +
		"module_fqn='ansible.modules.own',\nprofile='legacy',\nrlimit_nofile=512,\nextensions={},\n)\n",
}

func wrap(form, module, arguments string) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, f := range [][2]string{{"__init__", ""}, {"modules/__init__", ""}, {"module_utils/__init__", ""}, {"module_utils/basic", ""}, {"modules/own", module}} {
		file, _ := w.Create("ansible/" + f[0] + ".py")
		_, _ = file.Write([]byte(f[1]))
	}
	w.Close()
	literal := "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\x7f", `\x7f`).Replace(arguments) + "'"
	return fmt.Appendf(nil, wrappers[form], base64.StdEncoding.EncodeToString(archive.Bytes()), literal)
}

func TestArgumentsComeOutAsTheyWentIn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{`'`, `"`, `\`, "\n", "\x7f", "x7f", "a", ",", "\n    ZIPDATA = ", "\nmodule_fqn='other',", "coverage"}
	var payloads Payloads
	for range 500 {
		var value string
		for range random.IntN(8) {
			value += pieces[random.IntN(len(pieces))]
		}
		arguments, _ := json.Marshal(map[string]string{"value": value})
		for form := range wrappers {
			m, err := payloads.Parse(wrap(form, "", string(arguments)))
			if err != nil || m.Name != "ansible.modules.own" || m.Nofile != 512 || !bytes.Equal(m.arguments, arguments) {
				t.Fatalf("%s, with %s: %+v, %v", form, arguments, m, err)
			}
		}
	}
}

func TestWhatIsNotUnderstoodIsLeftToTheWrapper(t *testing.T) {
	newer := wrap("newer", "", "{}")
	for name, script := range map[string][]byte{
		"a debugger":        bytes.Replace(newer, []byte("extensions={}"), []byte("extensions={'pydevd': {}}"), 1),
		"a new argument":    bytes.Replace(newer, []byte("extensions={}"), []byte("novel=1"), 1),
		"an unknown escape": bytes.Replace(newer, []byte("'{}'"), []byte(`'\u1234'`), 1),
		"a damaged zip":     bytes.Replace(newer, []byte("zip_data='"), []byte("zip_data='!"), 1),
		"its own file":      wrap("older", "open(__file__)", "{}"),
	} {
		if _, err := new(Payloads).Parse(script); err == nil {
			t.Errorf("%s was taken", name)
		}
	}
}

func FuzzParse(f *testing.F) {
	for form := range wrappers {
		f.Add(wrap(form, "pass", `{"a": "it's"}`))
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		if m, err := new(Payloads).Parse(script); err == nil && (m.Name == "" || m.Payload == nil || m.arguments == nil) {
			t.Errorf("half a module came out: %+v", m)
		}
	})
}
