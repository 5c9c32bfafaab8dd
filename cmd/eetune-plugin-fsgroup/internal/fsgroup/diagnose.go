package fsgroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/eetune/eetune/cmd/eetune-plugin-fsgroup/internal/kube"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// Diagnose implements [plugins.Diagnoser]. It judges by the pod that waited longest.
func (b *Backend) Diagnose(ctx context.Context, s plugins.Subject) ([]plugins.Finding, error) {
	w, err := b.workload(ctx, s)
	if err != nil {
		return nil, err
	}
	if mistake := misspelt(w); mistake != "" {
		return []plugins.Finding{{Cause: cause, Summary: mistake}}, nil
	}
	if w.Spec.Template.Spec.SecurityContext.FSGroup == nil {
		return nil, nil
	}
	pods, err := w.Pods(ctx, b.source)
	if err != nil {
		return nil, err
	}
	if err := b.findFirstPulls(ctx, w.Namespace, pods); err != nil {
		return nil, err
	}
	pod, spec := slowest(pods), firstPodSpec(w)
	if pod == nil && len(pods) > 0 {
		pod = pods[0] // its events may tell
	}
	if pod != nil {
		spec = pod.Spec // admission may have changed it
	}
	if policyOf(w) == onRootMismatch || spec.SecurityContext.Policy() == onRootMismatch {
		return nil, stillSlow(pod, s.Options)
	}
	found, err := walks(ctx, b.source, w, spec)
	if err != nil || len(found) == 0 {
		return nil, err
	}

	f := plugins.Finding{Cause: cause}
	var volumes []string
	for _, walk := range found {
		volumes, f.Evidence = append(volumes, walk.volume), append(f.Evidence,
			fmt.Sprintf("volume %s: %s", walk.volume, walk.why))
	}
	f.Summary = fmt.Sprintf("at each start of a pod, kubelet gives every file of volume %s to group %d",
		strings.Join(volumes, " and "), *w.Spec.Template.Spec.SecurityContext.FSGroup)
	switch {
	case w.File() != "":
		f.Summary += "; only a cluster can tell the cost"
	case pod == nil:
		unmeasured(&f)
	default:
		if err := b.price(ctx, &f, pod, s.Options); err != nil {
			return nil, err
		}
	}
	return []plugins.Finding{f}, nil
}

// findFirstPulls sets each pod's FirstPull, where the events can be read and still show it.
func (b *Backend) findFirstPulls(ctx context.Context, namespace string, pods []*kube.Pod) error {
	if len(pods) == 0 {
		return nil
	}
	events, err := kube.List[kube.Event](ctx, b.source, kube.Events, kube.Filter{
		Namespace: namespace, Fields: fields.Set{"reason": "Pulling"},
	})
	if errors.Is(err, kube.ErrForbidden) {
		return nil // price says so
	}
	for _, event := range events {
		for _, p := range pods {
			if at := event.FirstTimestamp; p.UID == event.InvolvedObject.UID && !at.IsZero() &&
				(p.FirstPull.IsZero() || at.Before(p.FirstPull)) {
				p.FirstPull = at
			}
		}
	}
	return err
}

// misspelt finds what a manifest can say and an API server would refuse.
func misspelt(w *kube.Workload) string {
	spec := w.Spec.Template.Spec
	if policy := spec.SecurityContext.FSGroupChangePolicy; policy != nil && *policy != always && *policy != onRootMismatch {
		return fmt.Sprintf("the API rejects fsGroupChangePolicy %q; the values are %s and %s", *policy, always, onRootMismatch)
	}
	for _, c := range spec.AllContainers() {
		if c.SecurityContext.FSGroupChangePolicy != nil {
			return fmt.Sprintf("container %s has an fsGroupChangePolicy, which is a field of the pod's securityContext only",
				c.Name)
		}
	}
	return ""
}

// price gives a finding its cost and the evidence for it, or declines if that is too small.
func (b *Backend) price(ctx context.Context, f *plugins.Finding, pod *kube.Pod, o plugins.Options) error {
	wait, until := volumeWait(pod)
	if least := o.Duration("min_cost"); until != "" && wait < least {
		return plugins.Decline("%s, but the slowest pod waited only %s, which is below --min-cost %s", f.Summary, wait, least)
	}
	events, err := kube.List[kube.Event](ctx, b.source, kube.Events, kube.Filter{
		Namespace: pod.Namespace, Fields: fields.Set{
			"involvedObject.uid": string(pod.UID), "reason": "VolumePermissionChangeInProgress",
		},
	})
	switch {
	case errors.Is(err, kube.ErrForbidden):
		f.Evidence = append(f.Evidence, "events were not read: "+err.Error())
	case err != nil:
		return err
	case len(events) > 0:
		last := slices.MaxFunc(events, func(a, b *kube.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp) })
		f.Evidence = append(f.Evidence, "kubelet reported: "+last.Message)
		if scheduled := pod.Since("PodScheduled"); until == "" && pod.FirstStart().IsZero() && !scheduled.IsZero() {
			wait, until = max(last.LastTimestamp.Sub(scheduled), 0), "that report, and it has not started yet"
		}
	}
	if until == "" {
		unmeasured(f)
		return nil
	}
	f.Cost = setup.ToMillis(wait)
	f.Evidence = append(f.Evidence, fmt.Sprintf("pod %s waited %s from being scheduled until %s", pod.Name, wait, until))
	if rate := o.Number("restarts_per_month"); rate > 0 {
		f.Evidence = append(f.Evidence,
			fmt.Sprintf("at %g restarts a month, that is %.1f hours a year", rate, 12*rate*wait.Hours()))
	}
	if len(pod.Spec.SecurityContext.SELinuxOptions) > 0 {
		f.Evidence = append(f.Evidence,
			"the pod has SELinux options: relabelling is a second walk, which this policy does not stop")
	}
	return nil
}

func unmeasured(f *plugins.Finding) {
	f.Summary, f.Unmeasured = f.Summary+"; no pod shows how long that takes", true
}

// stillSlow returns a note if a pod that has the policy waited long all the same.
func stillSlow(pod *kube.Pod, o plugins.Options) error {
	// Kubelet itself complains after this long.
	const long = 30 * time.Second
	if pod == nil || pod.Spec.SecurityContext.Policy() != onRootMismatch {
		return nil
	}
	if wait, _ := volumeWait(pod); wait >= max(long, o.Duration("min_cost")) {
		return plugins.Decline("pod %s has %s, yet waited %s to start. "+
			"If that repeats, something resets the volume root's group, "+
			"its mode 0770 or its setgid bit, or the time goes to attaching, to pulling images or to SELinux relabelling",
			pod.Name, onRootMismatch, wait)
	}
	return nil
}

// slowest returns the pod that waited longest for its volumes, or nil if none shows its wait.
func slowest(pods []*kube.Pod) *kube.Pod {
	pods = slices.DeleteFunc(slices.Clone(pods), func(p *kube.Pod) bool { _, until := volumeWait(p); return until == "" })
	if len(pods) == 0 {
		return nil
	}
	return slices.MaxFunc(pods, func(a, b *kube.Pod) int {
		x, _ := volumeWait(a)
		y, _ := volumeWait(b)
		return cmp.Compare(x, y)
	})
}

// volumeWait is an upper bound on a pod's walk, in whole seconds. until says what
// ended the wait, and is empty if the pod does not show that.
func volumeWait(p *kube.Pod) (wait time.Duration, until string) {
	// After a node's reboot, the condition dates from the reboot. An older container
	// betrays that, but only the last one is on record.
	const implausible = 6 * time.Hour
	scheduled, sandbox, started := p.Since("PodScheduled"), p.Since("PodReadyToStartContainers"), p.FirstStart()
	switch wait = max(sandbox.Sub(scheduled), 0); {
	case scheduled.IsZero():
	// Kubelet pulls only once the volumes are ready, but many versions set the condition only after the pull.
	case !p.FirstPull.IsZero() && p.Restarts() == 0 && (sandbox.IsZero() || p.FirstPull.Before(sandbox)):
		return max(p.FirstPull.Sub(scheduled), 0), "it began to pull an image, which includes attaching"
	case !sandbox.IsZero() && (p.Restarts() == 0 || !started.Before(sandbox) && wait < implausible):
		return wait, "it could start containers, which includes attaching, and may include a pull whose event has expired"
	case !started.IsZero() && p.Restarts() == 0:
		return max(started.Sub(scheduled), 0), "its first container ran, which includes attaching and pulling images"
	}
	return 0, ""
}
