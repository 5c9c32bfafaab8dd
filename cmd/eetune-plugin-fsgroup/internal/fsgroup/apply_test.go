package fsgroup

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/eetune/eetune/plugins"
)

// store loads the state and stores a policy, with a journal that names it.
func (s *standIn) store(policy string, options ...string) error {
	client, subject := s.plugin(options...)
	state, err := client.Load(s.t.Context(), subject)
	must(s.t, err)
	return client.Store(s.t.Context(), subject,
		plugins.State{Revision: state.Revision, Journal: "to " + policy, Values: map[string]string{policyField: policy}})
}

func (s *standIn) expectWrites(want string) {
	s.t.Helper()
	if got := s.writes(); got != want {
		s.t.Errorf("the writes were %q, want %q", got, want)
	}
}

// once does something ahead of the first such request.
func (s *standIn) once(request string, do func() *apierrors.StatusError) {
	s.before = func(made string) *apierrors.StatusError {
		if made != request {
			return nil
		}
		s.before = nil
		return do()
	}
}

func TestStoreWritesJournalAndPolicyAtOnce(t *testing.T) {
	s := newStandIn(t)
	must(t, s.store(onRootMismatch))
	s.expectWrites("patch statefulsets")
	client, subject := s.plugin()
	state, err := client.Load(t.Context(), subject)
	must(t, err)
	expect(t, state, "Journal:to OnRootMismatch", policyField+":OnRootMismatch")

	uid := s.objects[pod].GetUID()
	must(t, client.Store(t.Context(), subject, plugins.State{Revision: state.Revision, Journal: "kept"}))
	if s.objects[pod].GetUID() != uid || s.objects[app].GetAnnotations()[journalAnnotation] != "kept" {
		t.Error("a write of the journal alone restarted the pod, or was lost")
	}

	must(t, s.store(""))
	expect(t, s.objects[app].Object["spec"], "securityContext:map[fsGroup:1000]")
	expect(t, s.store("never"), "is not a setting of this plugin")
}

func TestEditsMeanwhile(t *testing.T) {
	setAlways := strings.Replace(templateChange, onRootMismatch, always, 1)
	for edit, declines := range map[string]bool{
		"status: {readyReplicas: 1}":                        false,
		"metadata: {labels: {team: blue}}":                  false,
		"metadata: {annotations: {eetune/journal: theirs}}": true,
		"metadata: {uid: recreated}":                        true,
		setAlways:                                           true,
	} {
		s := newStandIn(t)
		s.once("patch statefulsets", func() *apierrors.StatusError { s.edit(app, edit); return nil })
		err := s.store(onRootMismatch)
		_, declined := errors.AsType[*plugins.Declined](err)
		if declined != declines || (err == nil) == declines || (s.policy() == onRootMismatch) == declines {
			t.Errorf("after %q, Store gave %v and the policy is %q", edit, err, s.policy())
		}
	}

	// Declined would tell eetune that nothing was written.
	s := newStandIn(t)
	s.once("list pods", func() *apierrors.StatusError { s.edit(app, setAlways); return apierrors.NewServiceUnavailable("away") })
	err := s.store(onRootMismatch)
	if _, declined := errors.AsType[*plugins.Declined](err); declined {
		t.Error("Store declined after its write")
	}
	expect(t, err, "edited its fsGroupChangePolicy, during the restart")
}

func TestRollbackDeletesAStuckPod(t *testing.T) {
	s := newStandIn(t)
	s.needsWalk = true
	expect(t, s.store(onRootMismatch, "ready_timeout=1ms"), "pod app-0 is not Ready", "it cannot read its key")
	s.expectWrites("patch statefulsets")

	// The first undo restores the template and gets no further, so the second finds its values in place.
	s.denied = []string{"delete pods"}
	expect(t, s.store(""), "you may not delete pods in namespace team")
	s.denied, s.requests = nil, nil
	must(t, s.store("", "ready_timeout=1ms"))
	s.expectWrites("patch statefulsets, delete pods")
	if !s.podReady() {
		t.Error("the pod is still stuck")
	}
}

func TestRestartTimeout(t *testing.T) {
	s := newStandIn(t)
	s.needsWalk = true
	expect(t, s.store(onRootMismatch, "restart_timeout=1ms"), "pod app-0 is not Ready", "--restart-timeout")
}

func TestPodThatIsReadyOnlyForAMoment(t *testing.T) {
	s, looks := newStandIn(t), 0
	s.before = func(request string) *apierrors.StatusError {
		if request == "list pods" {
			if looks++; looks == 2 {
				s.needsWalk = true
				s.replacePod()
			}
		}
		return nil
	}
	expect(t, s.store(onRootMismatch, "settle_time=1m", "ready_timeout=1ms"), "pod app-0 is not Ready")
}

func TestMeasure(t *testing.T) {
	s := newStandIn(t)
	client, subject := s.plugin()
	s.denied = []string{"patch statefulsets", "delete pods"}
	_, err := client.Measure(t.Context(), subject)
	expect(t, err, "you may not patch statefulsets.apps in namespace team, nor delete pods")
	s.expectWrites("")

	s.denied = nil
	took, err := client.Measure(t.Context(), subject)
	must(t, err)
	s.expectWrites("create pods/eviction")
	if took <= 0 || s.objects[pod].GetUID() == "first" {
		t.Errorf("it took %s, and the pod is %s", took, s.objects[pod].GetUID())
	}

	s.before = func(request string) *apierrors.StatusError {
		if request == "create pods/eviction" {
			return apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
		}
		return nil
	}
	_, err = client.Measure(t.Context(), subject)
	expect(t, err, "relax its PodDisruptionBudget")
}
