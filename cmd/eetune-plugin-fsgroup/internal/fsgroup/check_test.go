package fsgroup

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eetune/eetune/plugins"
)

// check diagnoses and plans as eetune does, and describes what came of it.
func (s *standIn) check(options ...string) string {
	client, subject := s.plugin(options...)
	findings, err := client.Diagnose(s.t.Context(), subject)
	if err != nil || len(findings) == 0 {
		return fmt.Sprint("no finding: ", err)
	}
	candidates, err := client.Plan(s.t.Context(), subject, findings[0])
	if writes := s.writes(); writes != "" {
		s.t.Errorf("check wrote: %s", writes)
	}
	if err != nil {
		return fmt.Sprintf("finding %+v, declined: %v", findings[0], err)
	}
	return fmt.Sprintf("finding %+v, planned: %+v", findings[0], candidates[0].Change)
}

const nothing, planned = "no finding: <nil>", "planned: "

func TestWhichVolumesAreWalked(t *testing.T) {
	csi := func(modes, settings string) string {
		return fmt.Sprintf("spec: {local: null, accessModes: [%s], csi: {driver: disks, %s}}", modes, settings)
	}
	for name, c := range map[string]struct{ key, edit, driver, want string }{
		"local":             {volume, "{}", "", planned},
		"iscsi":             {volume, "spec: {local: null, iscsi: {lun: 0}}", "", planned},
		"hostPath":          {volume, "spec: {local: null, hostPath: {path: /srv}}", "", nothing},
		"nfs":               {volume, "spec: {local: null, nfs: {path: /srv}}", "", nothing},
		"CSI, no object":    {volume, csi("ReadWriteOnce", "fsType: ext4"), "", planned},
		"CSI, one pod":      {volume, csi("ReadWriteOncePod", "fsType: ext4"), "ReadWriteOnceWithFSType", planned},
		"CSI, no fsType":    {volume, csi("ReadWriteOnce", ""), "ReadWriteOnceWithFSType", nothing},
		"CSI, shared":       {volume, csi("ReadWriteMany", "fsType: ext4"), "ReadWriteOnceWithFSType", nothing},
		"CSI, shared, File": {volume, csi("ReadWriteMany", ""), "File", planned},
		"CSI, None":         {volume, csi("ReadWriteOnce", "fsType: ext4"), "None", nothing},
		"CSI, read-only":    {volume, csi("ReadWriteOnce", "readOnly: true"), "File", nothing},
		"read-only claim": {pod, "spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data-app-0, " +
			"readOnly: true}}]}", "", nothing},
		"read-only mount": {pod, "spec: {containers: [{volumeMounts: [{name: data, readOnly: true, subPath: a}]}]}", "",
			planned},
		"not mounted":   {pod, "spec: {containers: [{name: main}]}", "", nothing},
		"emptyDir":      {pod, "spec: {volumes: [{name: data, emptyDir: {}}]}", "", nothing},
		"no fsGroup":    {app, "spec: {template: {spec: {securityContext: null}}}", "", nothing},
		"already cured": {app, templateChange, "", nothing},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStandIn(t)
			s.edit(c.key, c.edit)
			if c.driver != "" {
				s.add("{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: disks}, spec: {fsGroupPolicy: " +
					c.driver + "}}")
			}
			expect(t, s.check(), c.want)
		})
	}
}

const (
	eventYAML = `{apiVersion: v1, kind: Event, metadata: {namespace: team, name: e}, involvedObject: {uid: first}, reason: VolumePermissionChangeInProgress,
  lastTimestamp: "2026-03-01T09:00:31Z", message: processed 512000 files}`
	scheduled = `{type: PodScheduled, status: "True", lastTransitionTime: "2026-03-01T09:00:00Z"}`
)

func TestCostAndPlan(t *testing.T) {
	s := newStandIn(t)
	s.add(eventYAML)
	expect(t, s.check("restarts_per_month=100"), "Cause:fsgroup", "Cost:90.0 s",
		"kubelet reported: processed 512000 files", "30.0 hours a year",
		"restarts the only pod three times", "no longer repaired", "Before: After:OnRootMismatch")
	expect(t, s.check("min_cost=2m"), "no finding", "waited only 1m30s")

	s.denied = []string{"list events"}
	expect(t, s.check(), planned, "you may not list events in namespace team")
	s.denied = []string{"get persistentvolumes"}
	expect(t, s.check(), "no finding", "you may not get persistentvolumes across the cluster")
}

func TestAnImagePullIsNotPricedAsAWalk(t *testing.T) {
	for name, c := range map[string]struct{ uid, at, want string }{
		"a walk, then a pull":   {"first", "09:00:40", "Cost:40.0 s"},
		"only a pull":           {"first", "09:00:01", "waited only 1s"},
		"a pull after the wait": {"first", "09:01:31", "Cost:90.0 s"},
		"another pod's pull":    {"other", "09:00:01", "Cost:90.0 s"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStandIn(t)
			s.add(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {namespace: team, name: pull}, involvedObject: {uid: %s},
  reason: Pulling, firstTimestamp: "2026-03-01T%sZ"}`, c.uid, c.at))
			expect(t, s.check(), c.want)
		})
	}
}

func TestCostFromOtherPods(t *testing.T) {
	for name, c := range map[string]struct{ edit, want string }{
		"an older kubelet": {"status: {conditions: [" + scheduled +
			`], containerStatuses: [{state: {running: {startedAt: "2026-03-01T09:02:00Z"}}}]}`, "Cost:120.0 s"},
		"still walking":  {"status: {conditions: [" + scheduled + "]}", "Cost:31.0 s"},
		"after a reboot": {`status: {containerStatuses: [{restartCount: 1, lastState: {terminated: {startedAt: "2026-03-01T09:00:02Z"}}}]}`, "Unmeasured:true"},
		"after a crash":  {`status: {containerStatuses: [{restartCount: 1, lastState: {terminated: {startedAt: "2026-03-01T09:01:31Z"}}}]}`, "Cost:90.0 s"},
		"not its own":    {"metadata: {ownerReferences: [{kind: Job, uid: other, controller: true}]}", "Unmeasured:true"},
		"cured, yet slow": {"spec: {securityContext: {fsGroupChangePolicy: OnRootMismatch}}",
			"something resets the volume root"},
		"SELinux": {"spec: {securityContext: {seLinuxOptions: {level: s0}}}", "relabelling is a second walk"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStandIn(t)
			s.add(eventYAML)
			s.edit(pod, c.edit)
			expect(t, s.check(), c.want)
		})
	}
}

func TestOwners(t *testing.T) {
	managed := func(manager, operation, fields string) string {
		return fmt.Sprintf(`managedFields: [{manager: %s, operation: %s, fieldsV1: {"f:spec": {"f:template": {"f:spec": {"f:securityContext": {"f:%s": {}}}}}}}]`, manager, operation, fields)
	}
	const (
		policy, group = "fsGroupChangePolicy", "fsGroup"
		helm          = "annotations: {meta.helm.sh/release-name: prod}, "
		lastApplied   = `annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec": {"template": {"spec": {"securityContext": {"%s": "x"}}}}}'}`
	)
	for name, c := range map[string]struct {
		metadata string
		want     []string
	}{
		"Helm": {helm + managed("helm", "Update", policy),
			[]string{"declined: Helm owns", "release prod", templateChange}},
		"Helm 4":   {helm + managed("helm", "Apply", policy), []string{"declined: Helm owns", "fail on a conflict"}},
		"Atlantis": {helm + "labels: {helm.sh/chart: atlantis-3.17.0}", []string{"declined: Helm owns", atlantisChange}},
		"Helm, unset": {helm + managed("helm", "Update", group),
			[]string{planned, "Helm manages this workload but not this field"}},
		"Argo CD": {"annotations: {argocd.argoproj.io/tracking-id: 'shop:apps/StatefulSet:team/app'}",
			[]string{"declined: Argo CD owns", "application shop"}},
		"Argo CD 2":      {managed("argocd-controller", "Update", policy), []string{"declined: Argo CD owns"}},
		"server-side":    {managed("flux", "Apply", policy), []string{`declined: server-side apply by "flux" owns`}},
		"applied, unset": {managed("flux", "Apply", group), []string{planned, "server-side apply manages"}},
		"kubectl":        {fmt.Sprintf(lastApplied, policy), []string{"declined: kubectl apply owns"}},
		"kubectl, unset": {fmt.Sprintf(lastApplied, group), []string{planned, "kubectl apply manages"}},
		"AWX": {"ownerReferences: [{kind: AWX, name: tower}]",
			[]string{"declined: the AWX operator owns", "AWX resource tower", awxChange}},
		"an operator": {"ownerReferences: [{kind: Prometheus, name: main, controller: true}]",
			[]string{"declined: the operator of Prometheus main"}},
		"by hand": {managed("kubectl-edit", "Update", policy), []string{planned, "Before:Always"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStandIn(t)
			if !strings.HasSuffix(name, "unset") {
				s.edit(app, strings.Replace(templateChange, onRootMismatch, always, 1))
			}
			s.edit(app, "metadata: {"+c.metadata+"}")
			expect(t, s.check(), c.want...)

			if c.want[0] != planned {
				client, subject := s.plugin()
				subject.Preferences.Force = true
				candidates, err := client.Plan(t.Context(), subject, plugins.Finding{})
				must(t, err)
				expect(t, candidates, "warning: ")
			}
		})
	}
}

func TestUnfitWorkloadsAreLeftAlone(t *testing.T) {
	for edit, want := range map[string]string{
		"spec: {updateStrategy: {type: OnDelete}}":                "OnDelete",
		"spec: {updateStrategy: {rollingUpdate: {partition: 1}}}": "a partition",
		"spec: {replicas: 3}":                                     "it has 1 of 3 pods",
		"spec: {replicas: 0}":                                     "it has no pods",
		"metadata: {generation: 2}":                               "a roll-out is under way",
	} {
		s := newStandIn(t)
		s.edit(app, edit)
		client, subject := s.plugin()
		_, err := client.Measure(t.Context(), subject)
		expect(t, err, want)
		expect(t, s.check(), "declined: ", want)
	}
}
