package fsgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/eetune/eetune/cmd/eetune-plugin-fsgroup/internal/kube"
	"github.com/eetune/eetune/plugins"
)

// selected returns the objects' names without their kinds, or the error.
func (s *standIn) selected(q plugins.Query, options ...string) string {
	client, subject := s.plugin(options...)
	q.Options = subject.Options
	objects, err := client.Objects(s.t.Context(), q)
	if err != nil {
		return "error: " + err.Error()
	}
	var names []string
	for _, o := range objects {
		names = append(names, o.Facts["namespace"]+"/"+filepath.Base(o.Name))
	}
	return strings.Join(names, " ")
}

func withFivePages(t *testing.T) *standIn {
	s := newStandIn(t)
	for i := range 9 {
		s.add(fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: other, name: web%d, labels: "+
			"{odd: '%d'}}}", i, i%2))
	}
	s.add("{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: team, name: agent}}")
	return s
}

func TestSelection(t *testing.T) {
	const odd = "other/web1 other/web3 other/web5 other/web7"
	for _, c := range []struct {
		query         plugins.Query
		options, want string
	}{
		{plugins.Query{}, "", "team/agent team/app"},
		{plugins.Query{Pattern: "app,sts/app", Changing: true}, "", "team/app"},
		{plugins.Query{Pattern: "DaemonSets.apps/*"}, "", "team/agent"},
		{plugins.Query{Pattern: "other/deploy/web8"}, "", "other/web8"},
		{plugins.Query{Pattern: "web[08]"}, "context=other", "other/web0 other/web8"},
		{plugins.Query{Limit: "odd=1", Changing: true}, "namespace=other", odd},
		{plugins.Query{Limit: "odd"}, "all_namespaces=true selector=odd!=0", odd},

		{plugins.Query{Changing: true}, "", "error: apply restarts pods, so name"},
		{plugins.Query{Pattern: "app,sts/*", Changing: true}, "", "error: apply restarts pods, so name"},
		{plugins.Query{Pattern: "ap"}, "", "error: there is no workload called ap in namespace team"},
		{plugins.Query{Pattern: "sts/ap"}, "", "error: StatefulSet ap was not found in namespace team"},
		{plugins.Query{Pattern: "job/app"}, "", `error: "job/app" selects no workload`},
		{plugins.Query{Limit: "a=(b"}, "", "error: the selector is not valid"},
		{plugins.Query{}, "context=gone", `error: the kubeconfig cannot be used: context "gone" does not exist`},
		{plugins.Query{}, "kubeconfig=" + filepath.Join(t.TempDir(), "absent"), "error: the kubeconfig cannot be used"},
	} {
		got := withFivePages(t).selected(c.query, strings.Fields(c.options)...)
		if got != c.want && (!strings.HasPrefix(c.want, "error") || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%+v with %q gave %q, want %q", c.query, c.options, got, c.want)
		}
	}
}

func TestListWhosePagesExpire(t *testing.T) {
	s, pages := withFivePages(t), 0
	s.before = func(request string) *apierrors.StatusError {
		if request != "list deployments" {
			return nil
		}
		if pages++; pages == 3 {
			return apierrors.NewResourceExpired("the provided continue parameter is too old")
		}
		return nil
	}
	if got := strings.Fields(s.selected(plugins.Query{}, "namespace=other")); len(got) != 9 || pages != 4 {
		t.Errorf("%d requests gave %q, want 4 for 9 workloads", pages, got)
	}
}

func TestClusterThatCannotBeUsed(t *testing.T) {
	s := newStandIn(t)
	s.denied = []string{"list deployments", "list statefulsets"}
	expect(t, s.selected(plugins.Query{}), "you may not list statefulsets.apps in namespace team")
	expect(t, s.selected(plugins.Query{Pattern: "deploy/*"}, "all_namespaces=true"),
		"you may not list deployments.apps across the cluster")
	expect(t, s.selected(plugins.Query{Pattern: "sts/app"}), "team/app")

	s.before = func(string) *apierrors.StatusError { return apierrors.NewUnauthorized("Unauthorized") }
	expect(t, s.selected(plugins.Query{Pattern: "sts/app"}), "does not accept your credentials")

	s.server.Close()
	expect(t, s.selected(plugins.Query{}), "the cluster at "+s.server.URL+" cannot be reached")

	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	must(t, os.WriteFile(s.kubeconfig, nil, 0o600))
	expect(t, s.selected(plugins.Query{}), "no cluster is configured")
}

const manifest = `# A comment alone is an empty document.
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: app, namespace: team}
spec:
  volumeClaimTemplates: [{metadata: {name: data}}]
  template:
    spec:
      securityContext: {fsGroup: 1000}
      containers: [{name: main, volumeMounts: [{name: data}]}]
`

func TestManifests(t *testing.T) {
	with := func(old, text string) string { return strings.Replace(manifest, old, text, 1) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(manifest)
	must(t, err)
	const walked = "only a cluster can tell the cost"
	for name, c := range map[string]struct{ text, want string }{
		"plain":        {manifest, walked},
		"BOM and CRLF": {"\ufeff" + strings.ReplaceAll(manifest, "\n", "\r\n"), walked},
		"UTF-16":       {utf16, walked},
		"a list":       {"apiVersion: v1\nkind: List\nitems: [" + appYAML + "]", walked},
		"flow style":   {appYAML, walked},
		"never":        {with("1000", "1000, fsGroupChangePolicy: never"), `the API rejects fsGroupChangePolicy "never"`},
		"empty policy": {with("1000", `1000, fsGroupChangePolicy: ""`), `the API rejects fsGroupChangePolicy ""`},
		"on a container": {with("main", "main, securityContext: {fsGroupChangePolicy: OnRootMismatch}"),
			"a field of the pod's securityContext only"},
		"cured": {with("1000", "1000, fsGroupChangePolicy: OnRootMismatch"), "no finding"},
		"hostPath": {manifest + "---\n" + claimYAML + "\n---\n" + strings.Replace(volumeYAML, "local", "hostPath", 1),
			"no finding"},

		"a quoted group": {with("1000", `"1000"`),
			"app.yaml is not valid: Spec.Template.Spec.SecurityContext.FSGroup cannot be a string"},
		"a template": {with("spec:\n", "spec:\n  {{- if .Values.big }}\n"), "app.yaml is a template; render it first"},
		"broken":     {with("spec:\n", "spec:\n\t"), "app.yaml is neither YAML nor JSON"},
		"twice":      {manifest + manifest, "StatefulSet app is in both"},
		"empty":      {"", "there is no StatefulSet"},
		"too large":  {strings.Repeat("#", 33<<20), "app.yaml is above the size limit"},
	} {
		t.Run(name, func(t *testing.T) {
			s, dir := newStandIn(t), t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, "app.yaml"), []byte(c.text), 0o644))
			must(t, os.WriteFile(filepath.Join(dir, "README.md"), []byte("{{ not: [a manifest"), 0o644))
			got := s.selected(plugins.Query{}, "manifests="+dir)
			if got == "team/app" {
				got = s.check("manifests=" + dir)
			}
			expect(t, got, c.want)
			if strings.HasPrefix(got, "finding") {
				expect(t, got, "app.yaml:\n"+templateChange)
			}
			expect(t, s.selected(plugins.Query{Pattern: "app", Changing: true}, "manifests="+dir), "manifests are only read")
			if len(s.requests) > 0 {
				t.Errorf("the cluster was asked: %q", s.requests)
			}
		})
	}
}

// FuzzPattern checks that what parses is usable, and that a subject's name selects just that subject.
func FuzzPattern(f *testing.F) {
	for _, seed := range []string{"all", "sts/app", "team/deployment/web-1.x,ds/*", "a//b", "[", "a/sts/b/c", ","} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		terms, _ := parsePattern(pattern)
		for _, parsed := range terms {
			if parsed.name == "" || !slices.Contains(kube.Workloads, parsed.kinds[0]) {
				t.Fatalf("%q gave %+v", pattern, parsed)
			}
			ref := kube.Ref{Resource: parsed.kinds[0], Namespace: parsed.namespace, Name: parsed.name}
			if back, err := parseName(nameOf(ref)); back != ref {
				t.Fatalf("%+v came back as %+v (%v)", ref, back, err)
			}
		}
	})
}
