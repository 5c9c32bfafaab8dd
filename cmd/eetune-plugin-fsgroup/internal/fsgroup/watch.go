package fsgroup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/eetune/eetune/cmd/eetune-plugin-fsgroup/internal/kube"
	"github.com/eetune/eetune/plugins"
)

// awaitRollout returns once every pod runs the template that has the policy.
func awaitRollout(ctx context.Context, cluster *kube.Cluster, w *kube.Workload, policy string, o plugins.Options) error {
	if w.Held() != "" {
		return nil // only an undo gets here, and the pods follow when their owner lets them
	}
	watch := watch{cluster: cluster, workload: w, policy: policy, options: o}
	_, err := watch.untilSteady(ctx, time.Duration(max(w.Wanted(), 1))*o.Duration("restart_timeout"))
	return err
}

// A watch follows a workload through a restart.
type watch struct {
	cluster  *kube.Cluster
	workload *kube.Workload
	policy   string // which its template must keep
	options  plugins.Options
	evicted  types.UID // a pod that must go, if any

	// mounted has, by the controller's clock, when each pod was first seen with its volumes but not Ready.
	mounted map[types.UID]time.Time
}

// untilSteady returns when all pods became Ready, once they have stayed so for the settle time:
// without a probe, a container that crashes at its start is Ready for a moment.
func (w *watch) untilSteady(ctx context.Context, limit time.Duration) (time.Time, error) {
	w.mounted = map[types.UID]time.Time{}
	var since time.Time
	for start, restarts := time.Now(), 0; ; {
		pods, waiting, err := w.look(ctx)
		now, restartsNow := time.Now(), 0
		for _, p := range pods {
			restartsNow += p.Restarts()
		}
		switch {
		case err != nil:
			return since, err
		case waiting != "":
			since = time.Time{}
		case since.IsZero() || restartsNow != restarts:
			since, restarts, waiting = now, restartsNow, "its containers keep restarting"
		case now.Sub(since) >= w.options.Duration("settle_time"):
			return since, nil
		}
		if waiting != "" && now.Sub(start) > limit {
			return since, fmt.Errorf("after %s, %s; --restart-timeout allows more time", limit, waiting)
		}
		// Polling costs a timing at most 100 ms, or a hundredth.
		if err := sleep(ctx, min(max(now.Sub(start)/100, 100*time.Millisecond), 5*time.Second)); err != nil {
			return since, err
		}
	}
}

// look says what is still awaited. An error means that waiting is of no use.
func (w *watch) look(ctx context.Context) (pods []*kube.Pod, waiting string, err error) {
	now, err := kube.Get[kube.Workload](ctx, w.cluster, w.workload.Ref())
	if err == nil {
		pods, err = now.Pods(ctx, w.cluster)
	}
	if err == nil {
		if now.UID != w.workload.UID || policyOf(now) != w.policy {
			return nil, "", errors.New("someone replaced it, or edited its fsGroupChangePolicy, during the restart; " +
				"see what manages it")
		}
		err = w.unstick(ctx, now, pods)
	}
	switch {
	case errors.Is(err, kube.ErrForbidden), errors.Is(err, kube.ErrNotFound):
		return nil, "", err
	case err != nil:
		return nil, err.Error(), ctx.Err() // an API server may be away for a moment
	case slices.ContainsFunc(pods, func(p *kube.Pod) bool { return p.UID == w.evicted }):
		return pods, "the evicted pod is still ending", w.overdue(now, pods)
	}
	return pods, unsteady(now, pods), w.overdue(now, pods)
}

// unstick deletes a StatefulSet's pods that are of another template and not Ready, for which its controller would wait for ever.
func (w *watch) unstick(ctx context.Context, now *kube.Workload, pods []*kube.Pod) error {
	if now.Kind != kube.StatefulSets.Kind || !now.Observed() || w.evicted != "" {
		return nil
	}
	for _, p := range pods {
		if !p.Ready() && !p.Ending() && p.Labels["controller-revision-hash"] != now.Status.UpdateRevision {
			if err := w.cluster.Delete(ctx, p); err != nil && !errors.Is(err, kube.ErrNotFound) &&
				!errors.Is(err, kube.ErrConflict) {
				return err
			}
		}
	}
	return nil
}

// overdue finds a pod that has its volumes and still does not serve. A walk may take an hour; this must not.
func (w *watch) overdue(now *kube.Workload, pods []*kube.Pod) error {
	limit := w.options.Duration("ready_timeout")
	for _, p := range pods {
		if p.Ready() && p.Restarts() == 0 {
			delete(w.mounted, p.UID)
		}
		outgoing := p.Ending() || p.Spec.SecurityContext.Policy() != policyOf(now)
		if outgoing || p.Ready() || p.Since("PodReadyToStartContainers").IsZero() && p.FirstStart().IsZero() {
			continue
		}
		if since, seen := w.mounted[p.UID]; !seen {
			w.mounted[p.UID] = time.Now()
		} else if time.Since(since) > limit {
			return fmt.Errorf("pod %s is not Ready %s after its volumes were mounted (%s); "+
				"if it is just slow, raise --ready-timeout", p.Name, limit, p.Trouble())
		}
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
