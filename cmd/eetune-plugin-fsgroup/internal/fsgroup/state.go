package fsgroup

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/eetune/eetune/cmd/eetune-plugin-fsgroup/internal/kube"
	"github.com/eetune/eetune/plugins"
)

// journalAnnotation is on the workload itself. On the template, each write would restart the pods.
const journalAnnotation = "eetune/journal"

// Load implements [plugins.Provider].
func (b *Backend) Load(ctx context.Context, s plugins.Subject) (plugins.State, error) {
	w, err := b.workload(ctx, s)
	if err != nil {
		return plugins.State{}, err
	}
	return stateOf(w), nil
}

// stateOf does not take resourceVersion for the revision, as that moves with every change of status.
func stateOf(w *kube.Workload) plugins.State {
	journal, policy := w.Annotations[journalAnnotation], policyOf(w)
	return plugins.State{
		Revision: fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", w.UID, policy, journal))),
		Journal:  journal, Values: map[string]string{policyField: policy},
	}
}

// Store implements [plugins.Provider].
func (b *Backend) Store(ctx context.Context, s plugins.Subject, next plugins.State) error {
	cluster, err := b.cluster(s.Options)
	if err != nil {
		return err
	}
	// The values come from a saved plan or from the annotation, and others can edit both.
	for name, value := range next.Values {
		if name != policyField || value != "" && value != always && value != onRootMismatch {
			return fmt.Errorf("%s=%q is not a setting of this plugin; make the plan again", name, value)
		}
	}
	w, err := b.patch(ctx, cluster, s, next)
	if policy, changes := next.Values[policyField]; err == nil && changes {
		return awaitRollout(ctx, cluster, w, policy, s.Options)
	}
	return err
}

// patch writes journal and policy at once, and tries again if only something else has changed.
func (b *Backend) patch(
	ctx context.Context, cluster *kube.Cluster, s plugins.Subject, next plugins.State,
) (*kube.Workload, error) {
	const attempts = 10
	for range attempts {
		w, err := b.workload(ctx, s)
		if err != nil {
			return nil, err
		}
		if stateOf(w).Revision != next.Revision {
			return nil, plugins.Decline("someone replaced it, or edited its fsGroupChangePolicy or its undo record")
		}
		patch := map[string]any{"metadata": map[string]any{
			"resourceVersion": w.ResourceVersion, "annotations": map[string]any{journalAnnotation: orNull(next.Journal)},
		}}
		if policy, changes := next.Values[policyField]; changes {
			if err := unstructured.SetNestedField(patch, orNull(policy), strings.Split(policyField, ".")...); err != nil {
				return nil, err
			}
		}
		if err := cluster.Patch(ctx, w.Ref(), patch); !errors.Is(err, kube.ErrConflict) {
			return w, err
		}
	}
	return nil, plugins.Decline("something else wrote to it %d times in a row", attempts)
}

// orNull makes a merge patch remove an empty value.
func orNull(value string) any {
	if value == "" {
		return nil
	}
	return value
}
