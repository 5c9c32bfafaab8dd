package testinfra

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/eetune/eetune/"

func goList(t *testing.T, args ...string) []string {
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(string(out), module, "")), "\n")
}

const internal = "cmd/eetune/internal/"

// house lists the layers from the bottom up. A package may import only its own folder and the layers
// below; so the folders of one layer do not import each other. It belongs to the longest folder that holds it.
var house = []struct {
	folders []string
	reason  string // why it imports nothing above or beside it
}{
	{[]string{"remote"}, "running a script on a target needs no knowledge of Ansible or of eetune's work"},
	{[]string{"facts"}, "what is true of a target does not depend on who asks"},
	{[]string{"plugins"}, "an external plugin links the contract, and must not link the controller"},
	{[]string{"cmd/eetune-plugin-fsgroup", internal + "base"},
		"the small helpers, like an external plugin, know nothing of the controller"},
	{[]string{internal + "ansible", internal + "backend"},
		"running Ansible and running plugins are separate jobs, and neither stores anything"},
	{[]string{internal + "store"}, "what eetune wrote must be undone without the code that decided on it"},
	{[]string{internal + "report/result"}, "the JSON's types are shared by all that fills them in and all that shows them"},
	{
		[]string{internal + "host", internal + "playbook", internal + "fast", internal + "report"},
		"each wing is a product that can be read alone, and the report shows results without knowing how they came about",
	},
	{[]string{internal + "config"}, "settings are read before any work is chosen"},
	{[]string{internal + "job"}, "a job joins the wings, and knows neither flags nor a terminal"},
	{[]string{internal + "cli"}, "the commands do not depend on how they are documented and packaged"},
	{[]string{internal + "release", "cmd/eetune"}, "what is shipped contains no test kit"},
	{[]string{"testinfra"}, ""},
}

// confined lists the libraries that only some folders may import.
var confined = []struct {
	library string
	folders []string
	reason  string
}{
	{"github.com/spf13/viper", []string{internal + "config"}, "settings have one reader"},
	{"github.com/spf13/cobra", []string{internal + "cli", internal + "release"},
		"nothing below the commands knows which one is running"},
	{"k8s.io", []string{"cmd/eetune-plugin-fsgroup", "testinfra"}, "all the Kubernetes code is in its plugin"},
}

func within(pkg, folder string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") }

// place returns a package's folder and layer in the house, or -1 for a library.
func place(pkg string) (folder string, layer int) {
	layer = -1
	for i, row := range house {
		for _, f := range row.folders {
			// The program's own folder holds only main, so a new folder below internal needs a row.
			if within(pkg, f) && len(f) > len(folder) && (f != "cmd/eetune" || pkg == f) {
				folder, layer = f, i
			}
		}
	}
	return folder, layer
}

// ban returns why pkg must not import another, or "".
func ban(pkg, imported string) string {
	for _, c := range confined {
		if within(imported, c.library) &&
			!slices.ContainsFunc(c.folders, func(folder string) bool { return within(pkg, folder) }) {
			return c.reason
		}
	}
	folder, layer := place(pkg)
	if other, otherLayer := place(imported); other != folder && otherLayer >= layer {
		return house[layer].reason
	}
	return ""
}

func TestImportsPointOneWay(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...") {
		imports := strings.Fields(line)
		pkg := imports[0]
		if _, layer := place(pkg); layer < 0 {
			t.Errorf("%s has no place in the house", pkg)
			continue
		}
		for _, imported := range imports[1:] {
			if reason := ban(pkg, imported); reason != "" {
				t.Errorf("%s imports %s, but %s", pkg, imported, reason)
			}
		}
	}
}

func TestTheHouseBans(t *testing.T) {
	for _, pair := range [][2]string{
		{internal + "playbook/cure", internal + "host/fleet"}, {internal + "host", internal + "fast/relay"},
		{internal + "fast/relay", internal + "playbook"}, {internal + "host/tune", internal + "report"},
		{internal + "report/result", internal + "report"}, {internal + "ansible", internal + "backend/launch"},
		{internal + "ansible/route", internal + "store/project"}, {"facts/play", "plugins"},
		{"cmd/eetune", "testinfra/lab"}, {internal + "job", "github.com/spf13/viper"},
	} {
		if ban(pair[0], pair[1]) == "" {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
	if _, layer := place(internal + "new"); layer >= 0 {
		t.Error("a new folder needs no place")
	}
}

func TestCoreLinksNoKubernetes(t *testing.T) {
	for _, pkg := range goList(t, "-deps", module+"cmd/eetune") {
		if strings.Contains(pkg, "k8s.io") {
			t.Errorf("eetune links %s", pkg)
		}
	}
}

func TestEveryPackageSaysItsJob(t *testing.T) {
	for _, line := range goList(t, "-f", "{{.ImportPath}}|{{.Doc}}", module+"...") {
		if strings.HasSuffix(line, "|") && !strings.HasSuffix(line, "/pb|") {
			t.Errorf("%s has no comment", line)
		}
	}
}
