package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eetune/eetune/testinfra/build"
)

func TestCoreLinksNoKubernetes(t *testing.T) {
	for program, want := range map[string]bool{"eetune": false, "eetune-plugin-fsgroup": true} {
		out, err := exec.Command("go", "list", "-deps", "github.com/eetune/eetune/cmd/"+program).Output()
		if got := strings.Contains(string(out), "k8s.io/"); err != nil || got != want {
			t.Errorf("%s links Kubernetes packages: %t, want %t (%v)", program, got, want, err)
		}
	}
}

func TestEetuneReadsPipedManifests(t *testing.T) {
	bin, home := t.TempDir(), t.TempDir()
	if err := build.Programs(bin, "cmd/eetune", "cmd/eetune-plugin-fsgroup"); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(filepath.Join(bin, "eetune"), "check", "--targets", "fsgroup", "--manifests", "-", "-n",
		"ci", "-l", "app=atlantis")
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	cmd.Stdin = strings.NewReader(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: atlantis, labels: {app: atlantis}}
spec: {template: {spec: {securityContext: {fsGroup: 1000, fsGroupChangePolicy: never}}}}
`)
	out, err := cmd.CombinedOutput()
	for _, want := range []string{"ci/statefulset/atlantis  advice", `rejects fsGroupChangePolicy "never"`,
		"fsGroupChangePolicy: OnRootMismatch"} {
		if err != nil || !strings.Contains(string(out), want) {
			t.Errorf("want %q and no error, got %v:\n%s", want, err, out)
		}
	}
}
