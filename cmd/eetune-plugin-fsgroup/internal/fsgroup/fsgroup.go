// Package fsgroup finds workloads whose pods wait while kubelet gives every file
// of a volume to their fsGroup, and fixes that with fsGroupChangePolicy.
package fsgroup

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"

	"github.com/eetune/eetune/cmd/eetune-plugin-fsgroup/internal/kube"
	"github.com/eetune/eetune/plugins"
)

const (
	cause = "fsgroup"
	// policyField is the one setting, as a path in the workload.
	policyField = "spec.template.spec.securityContext.fsGroupChangePolicy"
	// The policy's only values. Unset means always.
	always, onRootMismatch = "Always", "OnRootMismatch"
)

// A Backend serves one run, in which the options stay the same. Its zero value is ready.
type Backend struct {
	once    sync.Once
	source  kube.Source
	openErr error
	// timed holds, for each subject, the place of the pod that Measure restarts.
	timed sync.Map
}

var _ interface {
	plugins.Provider
	plugins.Diagnoser
	plugins.Planner
} = (*Backend)(nil)

// Info implements [plugins.Backend].
func (*Backend) Info() plugins.Info {
	info := plugins.Info{
		Name: "fsgroup", Summary: "stops kubelet from walking a whole volume at each start of a Kubernetes pod",
		Fixes: []string{cause},
		Options: []plugins.Option{
			{Name: "kubeconfig", Type: "string", Help: "the kubeconfig file (default: $KUBECONFIG, else ~/.kube/config)"},
			{Name: "context", Type: "string", Help: "the kubeconfig's context to use"},
			{Name: "namespace", Short: "n", Type: "string", Help: "the namespace to look in (default: the context's)"},
			{Name: "all_namespaces", Short: "A", Type: "bool", Help: "look in every namespace"},
			{Name: "selector", Type: "string", Help: "only workloads with these labels, as in kubectl; -l does the same"},
			{
				Name: "manifests", Type: "string",
				Help: "read this file or folder, or - for the standard input, instead of a cluster",
			},
			{Name: "restarts_per_month", Type: "number", Help: "how often a pod restarts, to give the hours lost a year"},
			{Name: "min_cost", Type: "duration", Default: "5s", Help: "the least wait for volumes that is worth a finding"},
			{
				Name: "restart_timeout", Type: "duration", Default: "1h",
				Help: "how long one pod's restart may take, with its walk",
			},
			{
				Name: "ready_timeout", Type: "duration", Default: "5m",
				Help: "roll back if a pod is not Ready this long after its volumes are",
			},
			{Name: "settle_time", Type: "duration", Default: "10s", Help: "how long new pods must stay Ready"},
		},
		Env: []string{
			"KUBECONFIG", "KUBECACHEDIR", "KUBERNETES_*", "HOME", "USER", "PATH", "TMPDIR", "XDG_*", "SSL_CERT_*",
			"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
			// For the credential helpers of EKS, GKE, AKS and Teleport.
			"AWS_*", "GOOGLE_*", "CLOUDSDK_*", "AZURE_*", "AAD_*", "TELEPORT_*",
		},
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		info.Version = build.Main.Version
	}
	return info
}

func (b *Backend) open(o plugins.Options) (kube.Source, error) {
	b.once.Do(func() {
		if path := o["manifests"]; path != "" {
			b.source, b.openErr = kube.ReadManifests(path, o["namespace"])
		} else {
			b.source, b.openErr = kube.Connect(o["kubeconfig"], o["context"])
		}
	})
	return b.source, b.openErr
}

var errOffline = errors.New("manifests are only read; leave out --manifests to change a cluster")

func (b *Backend) cluster(o plugins.Options) (*kube.Cluster, error) {
	source, err := b.open(o)
	if err != nil {
		return nil, err
	}
	if cluster, ok := source.(*kube.Cluster); ok {
		return cluster, nil
	}
	return nil, errOffline
}

// workload reads a subject afresh.
func (b *Backend) workload(ctx context.Context, s plugins.Subject) (*kube.Workload, error) {
	source, err := b.open(s.Options)
	if err != nil {
		return nil, err
	}
	ref, err := parseName(s.Name)
	if err != nil {
		return nil, err
	}
	return kube.Get[kube.Workload](ctx, source, ref)
}

func policyOf(w *kube.Workload) string { return w.Spec.Template.Spec.SecurityContext.Policy() }
