package fsgroup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/eetune/eetune/cmd/eetune-plugin-fsgroup/internal/kube"
	"github.com/eetune/eetune/plugins"
)

// Objects implements [plugins.Provider].
func (b *Backend) Objects(ctx context.Context, q plugins.Query) ([]plugins.Object, error) {
	terms, err := parsePattern(cmp.Or(q.Pattern, "all"))
	if err != nil {
		return nil, err
	}
	selector, err := labels.Parse(strings.Trim(q.Limit+","+q.Options["selector"], ","))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the selector is not valid: %w; write it as for kubectl, such as app=atlantis", err)
	case q.Changing && q.Options["manifests"] != "":
		return nil, errOffline
	case q.Changing && selector.Empty() && slices.ContainsFunc(terms, term.anyName):
		return nil, plugins.Decline("apply restarts pods, so name the workloads, as in statefulset/atlantis, " +
			"or select them with -l")
	}
	source, err := b.open(q.Options)
	if err != nil {
		return nil, err
	}
	filter := kube.Filter{Labels: selector}
	if !q.Options.Bool("all_namespaces") {
		filter.Namespace = cmp.Or(q.Options["namespace"], source.Namespace())
	}

	found := map[string]plugins.Object{}
	for _, t := range terms {
		workloads, err := t.find(ctx, source, filter)
		if err != nil {
			return nil, err
		}
		for _, w := range workloads {
			found[nameOf(w.Ref())] = object(w)
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b plugins.Object) int { return strings.Compare(a.Name, b.Name) }), nil
}

func object(w *kube.Workload) plugins.Object {
	facts := map[string]string{"kind": w.Kind, "namespace": w.Namespace}
	if group := w.Spec.Template.Spec.SecurityContext.FSGroup; group != nil {
		facts["fs_group"] = fmt.Sprint(*group)
	}
	if w.File() != "" {
		facts["file"] = w.File()
	}
	return plugins.Object{Name: nameOf(w.Ref()), Identity: string(w.GetUID()), Measure: "restart", Facts: facts}
}

// nameOf gives a subject's name, which is also a pattern that selects it.
func nameOf(ref kube.Ref) string {
	return ref.Namespace + "/" + strings.ToLower(ref.Kind) + "/" + ref.Name
}

func parseName(name string) (kube.Ref, error) {
	if parts := strings.Split(name, "/"); len(parts) == 3 {
		if kind, ok := parseKind(parts[1]); ok {
			return kube.Ref{Resource: kind, Namespace: parts[0], Name: parts[2]}, nil
		}
	}
	return kube.Ref{}, fmt.Errorf("%q is not NAMESPACE/KIND/NAME", name)
}

func parseKind(word string) (kube.Resource, bool) {
	word = strings.TrimSuffix(strings.ToLower(word), ".apps")
	shortNames := map[string]kube.Resource{"sts": kube.StatefulSets, "deploy": kube.Deployments, "ds": kube.DaemonSets}
	for short, kind := range shortNames {
		if word == short || word == kind.Plural || word == strings.ToLower(kind.Kind) {
			return kind, true
		}
	}
	return kube.Resource{}, false
}

// A term is one part of a pattern: [[NAMESPACE/]KIND/]NAME, where NAME may have wildcards.
type term struct {
	namespace, name string
	kinds           []kube.Resource
}

func parsePattern(pattern string) (terms []term, err error) {
	for text := range strings.SplitSeq(pattern, ",") {
		parts := strings.Split(strings.TrimSpace(text), "/")
		t, known := term{name: parts[len(parts)-1], kinds: kube.Workloads}, true
		if len(parts) > 1 {
			t.kinds = make([]kube.Resource, 1)
			t.kinds[0], known = parseKind(parts[len(parts)-2])
		} else if t.name == "all" {
			t.name = "*"
		}
		if len(parts) > 2 {
			t.namespace = parts[0]
		}
		if _, err := path.Match(t.name, ""); err != nil || !known || t.name == "" || len(parts) > 3 {
			return nil, fmt.Errorf("%q selects no workload; "+
				"write NAME, KIND/NAME or NAMESPACE/KIND/NAME, where KIND is statefulset, deployment or daemonset", text)
		}
		terms = append(terms, t)
	}
	return terms, nil
}

func (t term) anyName() bool { return strings.Trim(t.name, "*?") == "" }
func (t term) literal() bool { return !strings.ContainsAny(t.name, `*?[\`) }

func (t term) find(ctx context.Context, source kube.Source, f kube.Filter) (found []*kube.Workload, err error) {
	f.Namespace = cmp.Or(t.namespace, f.Namespace)
	if t.literal() && len(t.kinds) == 1 && f.Namespace != "" && f.Labels.Empty() {
		// As in kubectl, this needs no right to list.
		w, err := kube.Get[kube.Workload](ctx, source, kube.Ref{Resource: t.kinds[0], Namespace: f.Namespace, Name: t.name})
		return []*kube.Workload{w}, err
	}
	for _, kind := range t.kinds {
		workloads, err := kube.List[kube.Workload](ctx, source, kind, f)
		if err != nil {
			return nil, err
		}
		for _, w := range workloads {
			if matches, _ := path.Match(t.name, w.Name); matches {
				found = append(found, w)
			}
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	what := "no StatefulSet, Deployment or DaemonSet"
	if !t.anyName() {
		what = "no workload called " + t.name
	}
	if !f.Labels.Empty() {
		what += " with the labels " + f.Labels.String()
	}
	if f.Namespace != "" {
		return nil, plugins.Decline("there is %s in namespace %s; -n chooses another, and -A all", what, f.Namespace)
	}
	return nil, plugins.Decline("there is %s", what)
}
