package fsgroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eetune/eetune/cmd/eetune-plugin-fsgroup/internal/kube"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// Measure implements [plugins.Provider]. It times one pod, from its eviction until its successor is Ready.
func (b *Backend) Measure(ctx context.Context, s plugins.Subject) (setup.Millis, error) {
	cluster, err := b.cluster(s.Options)
	if err != nil {
		return 0, err
	}
	w, err := b.workload(ctx, s)
	if err != nil {
		return 0, err
	}
	pods, err := w.Pods(ctx, cluster)
	if err != nil {
		return 0, err
	}
	if why := unfit(w, pods); why != "" {
		return 0, fmt.Errorf("its restart was not timed, as %s; try again when that is over", why)
	}
	pod := b.podToTime(s.Name, w, pods)

	// No pod is restarted for a change that could not then be made, or taken back.
	needed := []kube.Action{{Verb: "patch", Ref: w.Ref()}, {Verb: "create", Ref: pod.Ref(), Subresource: "eviction"}}
	if w.Kind == kube.StatefulSets.Kind {
		needed = append(needed, kube.Action{Verb: "delete", Ref: pod.Ref()})
	}
	if err := cluster.Allowed(ctx, needed...); err != nil {
		return 0, err
	}
	evicted, err := evict(ctx, cluster, pod, s.Options.Duration("settle_time"))
	if err != nil {
		return 0, err
	}
	watch := watch{cluster: cluster, workload: w, policy: policyOf(w), options: s.Options, evicted: pod.UID}
	ready, err := watch.untilSteady(ctx, s.Options.Duration("restart_timeout"))
	if err != nil {
		return 0, err
	}
	return setup.ToMillis(ready.Sub(evicted)), nil
}

// podToTime takes the slowest pod at first and its successor later, so that both timings are of the same volume.
func (b *Backend) podToTime(subject string, w *kube.Workload, pods []*kube.Pod) *kube.Pod {
	place := func(p *kube.Pod) string {
		if w.Kind == kube.StatefulSets.Kind {
			return p.Name
		}
		return p.Spec.NodeName
	}
	first := cmp.Or(slowest(pods), pods[0])
	timed, _ := b.timed.LoadOrStore(subject, place(first))
	if i := slices.IndexFunc(pods, func(p *kube.Pod) bool { return place(p) == timed }); i >= 0 {
		return pods[i]
	}
	return first
}

// evict returns when the pod was evicted. It is patient, as a budget lags behind a pod that has just turned Ready.
func evict(ctx context.Context, cluster *kube.Cluster, pod *kube.Pod, patience time.Duration) (time.Time, error) {
	for deadline := time.Now().Add(patience); ; {
		asked := time.Now()
		err := cluster.Evict(ctx, pod)
		if !errors.Is(err, kube.ErrBudget) {
			return asked, err
		}
		if asked.After(deadline) {
			return asked, fmt.Errorf("%w; relax its PodDisruptionBudget for the change, or set the policy yourself", err)
		}
		if err := sleep(ctx, patience/10); err != nil {
			return asked, err
		}
	}
}

// unfit says why the workload is in no state to be restarted, or is empty.
func unfit(w *kube.Workload, pods []*kube.Pod) string {
	switch {
	case w.DeletionTimestamp != nil:
		return "it is being deleted"
	case w.Wanted() == 0:
		return "it has no pods"
	}
	return cmp.Or(w.Held(), unsteady(w, pods))
}

// unsteady says what keeps the workload from having just its wanted pods, up to date and Ready, or is empty.
func unsteady(w *kube.Workload, pods []*kube.Pod) string {
	for _, p := range pods {
		if p.Ending() {
			return "pod " + p.Name + " is still ending"
		} else if !p.Ready() {
			return fmt.Sprintf("pod %s is not Ready (%s)", p.Name, p.Trouble())
		}
	}
	switch {
	case len(pods) != w.Wanted():
		return fmt.Sprintf("it has %d of %d pods", len(pods), w.Wanted())
	case !w.RolledOut():
		return "a roll-out is under way"
	}
	return ""
}
