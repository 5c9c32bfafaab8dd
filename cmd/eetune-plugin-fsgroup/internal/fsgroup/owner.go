package fsgroup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/eetune/eetune/cmd/eetune-plugin-fsgroup/internal/kube"
)

const (
	templateChange = `spec:
  template:
    spec:
      securityContext:
        fsGroupChangePolicy: ` + onRootMismatch
	awxChange = `spec:
  security_context_settings:
    fsGroupChangePolicy: ` + onRootMismatch
	atlantisChange = `statefulSet:
  securityContext:
    fsGroupChangePolicy: ` + onRootMismatch
)

// An owner is the tool that writes a workload from a source of its own. Its name is empty if there is none.
type owner struct {
	name string
	// ownsField says that a patch would not last, and effect says what would happen.
	ownsField bool
	effect    string
	// source is where to make the change.
	source, change string
}

func ownerOf(w *kube.Workload) owner {
	setters := fieldManagers(w, strings.Split(policyField, ".")...)
	applier := slices.IndexFunc(setters, applies)
	// Without managedFields, any value may be the tool's.
	set := len(setters) > 0 || len(w.ManagedFields) == 0 && policyOf(w) != ""
	o := owner{ownsField: set, effect: "would put its value back", change: templateChange}
	if applier >= 0 {
		o.effect = "its next apply would fail on a conflict, or put its value back"
	}

	parent := parentOf(w)
	tracking := cmp.Or(w.Annotations["argocd.argoproj.io/tracking-id"], w.Labels["argocd.argoproj.io/instance"])
	application, _, _ := strings.Cut(tracking, ":")
	release := w.Annotations["meta.helm.sh/release-name"]
	lastApplied := w.Annotations["kubectl.kubernetes.io/last-applied-configuration"]
	switch {
	case parent.Kind == "AWX" || w.Labels["app.kubernetes.io/managed-by"] == "awx-operator":
		o.name, o.source, o.change = "the AWX operator", strings.TrimSpace("the AWX resource "+parent.Name), awxChange
		o.ownsField, o.effect = true, "writes the whole template from its resource"
	case parent.Kind != "":
		o.name, o.source = "the operator of "+parent.Kind+" "+parent.Name, "the pod settings of that resource"
		o.ownsField, o.effect = true, "writes the whole template from its resource"
	case application != "" || managedBy(w, "argocd-controller"):
		o.name, o.source = "Argo CD", strings.TrimSpace("the source of its application "+application)
	case release != "":
		o.name, o.source = "Helm", "the chart or the values of release "+release
		if strings.HasPrefix(w.Labels["helm.sh/chart"], "atlantis-") {
			o.source, o.change = "the values of release "+release, atlantisChange
		}
	case applier >= 0:
		o.name, o.source = fmt.Sprintf("server-side apply by %q", setters[applier].Manager), "the manifest that it applies"
	case lastApplied != "":
		o.name, o.source = "kubectl apply", "its manifest"
		o.ownsField = hasPath([]byte(lastApplied), strings.Split(policyField, ".")...)
	case slices.ContainsFunc(fieldManagers(w, "spec", "template"), applies):
		o.name, o.source, o.ownsField = "server-side apply", "its manifest", false
	default:
		return owner{}
	}
	return o
}

// parentOf prefers the controller, which not every operator marks.
func parentOf(w *kube.Workload) metav1.OwnerReference {
	if controller := metav1.GetControllerOf(w); controller != nil {
		return *controller
	}
	if len(w.OwnerReferences) > 0 {
		return w.OwnerReferences[0]
	}
	return metav1.OwnerReference{}
}

func applies(e metav1.ManagedFieldsEntry) bool {
	return e.Operation == metav1.ManagedFieldsOperationApply
}

func managedBy(w *kube.Workload, manager string) bool {
	return slices.ContainsFunc(w.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == manager })
}

// fieldManagers returns those, other than eetune, who have set a field.
func fieldManagers(w *kube.Workload, path ...string) []metav1.ManagedFieldsEntry {
	keys := make([]string, len(path))
	for i, name := range path {
		keys[i] = "f:" + name
	}
	return slices.DeleteFunc(slices.Clone(w.ManagedFields), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == kube.FieldManager || e.FieldsV1 == nil || !hasPath(e.FieldsV1.Raw, keys...)
	})
}

func hasPath(document []byte, path ...string) bool {
	var object map[string]any
	if json.Unmarshal(document, &object) != nil {
		return false
	}
	_, found, _ := unstructured.NestedFieldNoCopy(object, path...)
	return found
}
