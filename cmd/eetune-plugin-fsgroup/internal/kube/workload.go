package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Workloads are the kinds that a [Workload] can be.
var Workloads = []Resource{StatefulSets, Deployments, DaemonSets}

// A Workload has the fields of a StatefulSet, Deployment or DaemonSet that the plugin reads.
type Workload struct {
	Kind              string
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas *int
		Selector *metav1.LabelSelector
		Template struct{ Spec PodSpec }
		Paused   bool

		UpdateStrategy struct {
			Type          string
			RollingUpdate struct{ Partition int }
		}
		Ordinals             struct{ Start int }
		VolumeClaimTemplates []Claim
	}
	Status struct {
		ObservedGeneration int64

		Replicas, UpdatedReplicas int
		UpdateRevision            string

		DesiredNumberScheduled, CurrentNumberScheduled, UpdatedNumberScheduled int
	}
}

// Ref names the workload.
func (w *Workload) Ref() Ref {
	i := slices.IndexFunc(Workloads, func(r Resource) bool { return r.Kind == w.Kind })
	return Ref{Workloads[i], w.Namespace, w.Name}
}

// File is where the workload was read from, or empty for a cluster's.
func (w *Workload) File() string { return w.Annotations[fileAnnotation] }

// Wanted is how many pods it should have.
func (w *Workload) Wanted() int {
	switch {
	case w.Kind == DaemonSets.Kind:
		return w.Status.DesiredNumberScheduled
	case w.Spec.Replicas == nil:
		return 1
	}
	return *w.Spec.Replicas
}

// Observed reports whether the status describes the present spec.
func (w *Workload) Observed() bool { return w.Status.ObservedGeneration >= w.Generation }

// RolledOut reports whether every pod is of the present template.
func (w *Workload) RolledOut() bool {
	all, updated := w.Status.Replicas, w.Status.UpdatedReplicas
	if w.Kind == DaemonSets.Kind {
		all, updated = w.Status.CurrentNumberScheduled, w.Status.UpdatedNumberScheduled
	}
	return w.Observed() && all == w.Wanted() && updated == all
}

// Held says why a new template would not reach every pod, or is empty.
func (w *Workload) Held() string {
	switch strategy := w.Spec.UpdateStrategy; {
	case w.Spec.Paused:
		return "its roll-out is paused"
	case strategy.Type == "OnDelete":
		return "its update strategy is OnDelete"
	case strategy.RollingUpdate.Partition > 0:
		return "its update strategy has a partition"
	}
	return ""
}

// Pods lists the workload's pods that have not finished.
func (w *Workload) Pods(ctx context.Context, source Source) ([]*Pod, error) {
	if w.Spec.Selector == nil {
		return nil, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(w.Spec.Selector)
	if err != nil {
		return nil, fmt.Errorf("the selector of %s is not valid: %w", w.Name, err)
	}
	pods, err := List[Pod](ctx, source, Pods, Filter{Namespace: w.Namespace, Labels: selector})
	return slices.DeleteFunc(pods, func(p *Pod) bool {
		return !w.owns(p) || p.Status.Phase == "Failed" || p.Status.Phase == "Succeeded"
	}), err
}

// owns tells its own pods from others with the same labels.
func (w *Workload) owns(p *Pod) bool {
	switch owner := metav1.GetControllerOf(p); {
	case owner == nil:
		return false
	case w.Kind == Deployments.Kind:
		// A ReplicaSet's name is its Deployment's, cut short if need be, and the template's hash.
		prefix, hashed := strings.CutSuffix(owner.Name, "-"+p.Labels["pod-template-hash"])
		return owner.Kind == "ReplicaSet" && hashed &&
			(prefix == w.Name || len(owner.Name) == maxName && strings.HasPrefix(w.Name, prefix))
	default:
		return owner.UID == w.UID
	}
}

const maxName = 253
