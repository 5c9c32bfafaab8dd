//go:build kubernetes

package kubernetes_test

import (
	"strings"
	"testing"
)

// anyCost lets a walk of a few files count.
const anyCost = "--min-cost=0s"

func TestCluster(t *testing.T) {
	s := newSite(t)
	s.deploy(t,
		workload{Name: "atlantis", Files: 400_000},
		workload{Name: "fragile", NeedsRepair: true},
		workload{Name: "small", Kind: "Deployment"},
		workload{Name: "agent", Kind: "DaemonSet"},
		workload{Name: "piped", Security: "{fsGroup: 1000, fsGroupChangePolicy: Always}", ServerSide: true},
		workload{Name: "host-path", Source: "hostPath"},
		workload{Name: "no-group", Security: "{}"},
	)
	untouched := func(t *testing.T) func() {
		state := func() string {
			return s.kubectl(t, "get", "statefulsets,deployments,daemonsets,pods",
				"--output=jsonpath={.items[*].metadata['uid','generation','annotations']}")
		}
		before := state()
		return func() {
			if now := state(); now != before {
				t.Errorf("the cluster was changed:\n%s\n%s", before, now)
			}
		}
	}

	t.Run("check", func(t *testing.T) {
		defer untouched(t)()
		r := s.results(t, 3, "check", anyCost, "--restarts-per-month=100", "--exit-code")
		expect(t, r["atlantis"], "status", "tunable", "findings.0.cause", "fsgroup", "findings.0.evidence", "hours a year",
			"findings.0.fix.notes", "restarts")
		expect(t, r["small"], "status", "tunable")
		expect(t, r["agent"], "status", "tunable")
		expect(t, r["piped"], "status", "advice", "findings.0.passed_over.0.reason", `server-side apply by "pipeline"`)
		expect(t, r["host-path"], "status", "ok", "findings.#", "0")
		expect(t, r["no-group"], "status", "ok", "findings.#", "0")
		if cost := r["atlantis"].Get("findings.0.cost_ms").Float(); cost < 1000 {
			t.Errorf("a walk of 400,000 files costs %v ms", cost)
		}
		text, _ := s.eetune(t, 0, "check", "atlantis,piped", anyCost, "--restarts-per-month=100")
		t.Log("\n" + text)
	})

	t.Run("refusals", func(t *testing.T) {
		defer untouched(t)()
		if _, said := s.eetune(t, 1, "apply", "--yes"); !strings.Contains(said, "name the workloads") {
			t.Errorf("apply without a selection said: %s", said)
		}
		if _, said := s.eetune(t, 1, "check",
			"--context=viewer"); !strings.Contains(said, "list statefulsets.apps in namespace default") {
			t.Errorf("check without rights said: %s", said)
		}
		s.kubectl(t, "create", "clusterrole", "eetune-check", "--verb=get,list",
			"--resource=statefulsets,deployments,daemonsets,pods,events,persistentvolumeclaims,persistentvolumes,csidrivers")
		s.kubectl(t, "create", "clusterrolebinding", "eetune-check", "--clusterrole=eetune-check", "--user=viewer")
		expect(t, s.results(t, 0, "check", "--context=viewer", anyCost)["atlantis"], "status", "tunable")
		expect(t, s.results(t, 2, "apply", "atlantis", "--context=viewer", "--yes", anyCost)["atlantis"], "status", "failed",
			"error", "patch statefulsets.apps")
	})

	t.Run("apply and undo", func(t *testing.T) {
		r := s.results(t, 0, "apply", "-l", "app=atlantis", "--yes", anyCost, "--reason=slow restarts")["atlantis"]
		expect(t, r, "status", "tuned", "before.measure", "restart")
		t.Logf("before %s ms, after %s ms", r.Get("before.median_ms"), r.Get("after.median_ms"))
		s.expectPolicy(t, "statefulset/atlantis", "OnRootMismatch")
		expect(t, s.results(t, 0, "apply", "sts/atlantis", "--yes", anyCost)["atlantis"], "status", "ok")
		expect(t, s.results(t, 0, "status", "--exit-code")["atlantis"], "status", "tuned", "changes.0.reason", "slow restarts")

		expect(t, s.results(t, 0, "undo", "--yes")["atlantis"], "status", "undone")
		s.expectPolicy(t, "statefulset/atlantis", "")
	})

	t.Run("rollback of a stuck pod", func(t *testing.T) {
		r := s.results(t, 2, "apply", "fragile", "--yes", anyCost, "--ready-timeout=20s")["fragile"]
		expect(t, r, "status", "reverted", "error", "fragile-0 is not Ready")
		s.expectPolicy(t, "statefulset/fragile", "")
	})

	t.Run("rollback for no gain", func(t *testing.T) {
		r := s.results(t, 2, "apply", "small,agent", "--yes", anyCost, "--min-gain=20s", "--serial=2")
		expect(t, r["small"], "status", "reverted", "error", "gained too little")
		expect(t, r["agent"], "status", "reverted", "error", "gained too little")
		s.expectPolicy(t, "deployment/small", "")
		s.expectPolicy(t, "daemonset/agent", "")
	})
}
