//go:build kubernetes

package kubernetes_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/build"
	"github.com/eetune/eetune/testinfra/kubernetes"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

// A site is a cluster, with eetune and its plugin installed beside it.
type site struct {
	*kubernetes.Cluster
	lab *lab.Lab
}

func newSite(tb testing.TB) site {
	tb.Helper()
	l := lab.ForTest(tb)
	lab.Need(tb, "openssl", "unshare", "findmnt")
	if _, err := kubernetes.Tools(); err != nil {
		lab.Missing(tb, err)
	}
	if err := build.Programs(l.Bin, "cmd/eetune", "cmd/eetune-plugin-fsgroup"); err != nil {
		tb.Fatal(err)
	}
	cluster, err := kubernetes.Start(l)
	if err != nil {
		tb.Fatal(err)
	}
	s := site{cluster, l}
	tb.Cleanup(func() {
		if tb.Failed() {
			state, _ := s.Kubectl("", "get", "pods,events")
			tb.Log(state)
		}
		if err := cluster.Stop(); err != nil {
			tb.Error(err)
		}
	})
	return s
}

func (s site) kubectl(tb testing.TB, args ...string) string {
	tb.Helper()
	out, err := s.Kubectl("", args...)
	if err != nil {
		tb.Fatal(err)
	}
	return out
}

// A workload fills in testdata/workload.yaml. By default it is a StatefulSet with fsGroup on a local volume.
type workload struct {
	Name, Kind, Source, Security, Path string
	Files                              int
	NeedsRepair, ServerSide            bool
}

func (s site) deploy(tb testing.TB, workloads ...workload) {
	tb.Helper()
	manifest := template.Must(template.ParseFiles("testdata/workload.yaml"))
	for _, w := range workloads {
		w.Kind, w.Source, w.Security = cmp.Or(w.Kind, "StatefulSet"), cmp.Or(w.Source,
			"local"), cmp.Or(w.Security, "{fsGroup: 1000}")
		var text strings.Builder
		var err error
		if w.Path, err = s.Volume(w.Name, w.Files); err == nil {
			err = manifest.Execute(&text, w)
		}
		args := []string{"apply", "--filename=-"}
		if w.ServerSide {
			args = append(args, "--server-side", "--field-manager=pipeline")
		}
		if err == nil {
			_, err = s.Kubectl(text.String(), args...)
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	for _, w := range workloads {
		s.kubectl(tb, "rollout", "status", cmp.Or(w.Kind, "StatefulSet")+"/"+w.Name, "--timeout=4m")
	}
}

// eetune expects an exit status, and returns stdout and stderr.
func (s site) eetune(tb testing.TB, status int, args ...string) (stdout, stderr string) {
	tb.Helper()
	var out, log strings.Builder
	cmd := s.lab.Command(filepath.Join(s.lab.Bin, "eetune"), append(args, "--targets=fsgroup", "--settle-time=1s")...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = append(cmd.Env, "KUBECONFIG="+s.Kubeconfig), s.lab.Home, &out, &log
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		tb.Fatalf("eetune %s: %v, want status %d\n%s%s", strings.Join(args, " "), err, status, &out, &log)
	}
	return out.String(), log.String()
}

// results returns the JSON output's entries by the workloads' own names.
func (s site) results(tb testing.TB, status int, args ...string) map[string]gjson.Result {
	tb.Helper()
	out, _ := s.eetune(tb, status, append(args, "--format=json")...)
	results := map[string]gjson.Result{}
	for _, host := range gjson.Get(out, "hosts").Array() {
		results[filepath.Base(host.Get("name").String())] = host
	}
	return results
}

// expect takes pairs of a path and the text that its value must contain.
func expect(tb testing.TB, result gjson.Result, pairs ...string) {
	tb.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := result.Get(pairs[i]).String(); !strings.Contains(got, pairs[i+1]) {
			tb.Fatalf("%s is %q, want %q in it:\n%s", pairs[i], got, pairs[i+1], result.Raw)
		}
	}
}

// expectPolicy checks the template and the one pod, which must be Ready.
func (s site) expectPolicy(tb testing.TB, workload, want string) {
	tb.Helper()
	template := s.kubectl(tb, "get", workload, "--output=jsonpath={.spec.template.spec.securityContext.fsGroupChangePolicy}")
	pod := s.kubectl(tb, "get", "pods", "--selector=app="+filepath.Base(workload),
		`--output=jsonpath={range .items[*]}{.spec.securityContext.fsGroupChangePolicy},{.status.conditions[?(@.type=="Ready")].status}{end}`)
	if template != want || pod != want+",True" {
		tb.Fatalf("%s has the policy %q, and its pod's policy and readiness are %q; want %q", workload, template, pod, want)
	}
}
