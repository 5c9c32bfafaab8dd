package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as kubectl has it
	"k8s.io/client-go/tools/clientcmd"
)

// FieldManager is the name under which the cluster records the plugin's writes.
const FieldManager = "eetune"

const (
	pageSize       = 500
	requestTimeout = 30 * time.Second
)

// The errors of a [Cluster] that callers tell apart, beside [ErrNotFound].
var (
	ErrForbidden = errors.New("missing rights")
	// ErrConflict means that the object is no longer the one that was read.
	ErrConflict = errors.New("changed meanwhile")
	// ErrBudget means that a PodDisruptionBudget refuses an eviction for now.
	ErrBudget = errors.New("refused for now")
)

// A Cluster is an API server.
type Cluster struct {
	client            dynamic.Interface
	server, namespace string
}

// Connect finds the cluster as kubectl does. Either argument may be empty. It sends no request.
func Connect(kubeconfig, context string) (*Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; set KUBECONFIG, pass --kubeconfig, or read files with --manifests")
	} else if err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w; check --kubeconfig and --context", err)
	}
	config.UserAgent, config.Timeout, config.QPS, config.Burst = "eetune-plugin-fsgroup", requestTimeout, 100, 200
	if helper := config.ExecProvider; helper != nil {
		helper.StdinUnavailable, helper.StdinUnavailableMessage = true, "log in with kubectl first"
	}
	c := &Cluster{server: config.Host}
	if c.namespace, _, err = loader.Namespace(); err != nil {
		return nil, err
	}
	c.client, err = dynamic.NewForConfig(config)
	return c, err
}

// Namespace is that of the kubeconfig's context.
func (c *Cluster) Namespace() string { return c.namespace }

func (c *Cluster) at(r Resource, namespace string) dynamic.ResourceInterface {
	return c.client.Resource(r.path()).Namespace(namespace)
}

func (c *Cluster) get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	object, err := c.at(ref.Resource, ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	return object, c.explain(err, Action{Verb: "get", Ref: ref})
}

func (c *Cluster) list(ctx context.Context, r Resource, f Filter) (objects []unstructured.Unstructured, err error) {
	options := metav1.ListOptions{Limit: pageSize, FieldSelector: f.Fields.String()}
	if f.Labels != nil {
		options.LabelSelector = f.Labels.String()
	}
	for {
		page, err := c.at(r, f.Namespace).List(ctx, options)
		if apierrors.IsResourceExpired(err) && options.Continue != "" && options.Limit != 0 {
			// The snapshot behind the pages is gone, so take the list whole.
			objects, options.Continue, options.Limit = nil, "", 0
			continue
		} else if err != nil {
			return nil, c.explain(err, Action{Verb: "list", Ref: Ref{Resource: r, Namespace: f.Namespace}})
		}
		objects = append(objects, page.Items...)
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return objects, nil
		}
	}
}

// Patch applies a JSON merge patch, which is conditional if it has a resourceVersion.
func (c *Cluster) Patch(ctx context.Context, ref Ref, patch map[string]any) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = c.at(ref.Resource, ref.Namespace).Patch(ctx, ref.Name, types.MergePatchType, data,
		metav1.PatchOptions{FieldManager: FieldManager})
	return c.explain(err, Action{Verb: "patch", Ref: ref})
}

// Evict ends a pod if its disruption budgets allow that.
func (c *Cluster) Evict(ctx context.Context, pod *Pod) error {
	_, err := c.at(Pods, pod.Namespace).Create(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "policy/v1", "kind": "Eviction",
		"metadata":      map[string]any{"namespace": pod.Namespace, "name": pod.Name},
		"deleteOptions": map[string]any{"preconditions": map[string]any{"uid": string(pod.UID)}},
	}}, metav1.CreateOptions{}, "eviction")
	if apierrors.IsTooManyRequests(err) {
		return fmt.Errorf("evicting pod %s is %w: %w", pod.Name, ErrBudget, err)
	}
	return c.explain(err, Action{Verb: "create", Ref: pod.Ref(), Subresource: "eviction"})
}

// Delete ends this very pod, and never a successor of the same name.
func (c *Cluster) Delete(ctx context.Context, pod *Pod) error {
	err := c.at(Pods, pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
	return c.explain(err, Action{Verb: "delete", Ref: pod.Ref()})
}

// An Action is what a role must allow.
type Action struct {
	Verb string
	Ref
	Subresource string
}

func (a Action) String() string {
	text := a.Verb + " " + strings.TrimSuffix(a.path().GroupResource().String()+"/"+a.Subresource, "/")
	if a.Namespace == "" {
		return text + " across the cluster"
	}
	return text + " in namespace " + a.Namespace
}

func forbidden(action string) error {
	return fmt.Errorf("%w: you may not %s; ask for a role that allows it", ErrForbidden, action)
}

// Allowed returns an error that names each action that the user may not take.
func (c *Cluster) Allowed(ctx context.Context, actions ...Action) error {
	reviews := Resource{"SelfSubjectAccessReview", "authorization.k8s.io", "selfsubjectaccessreviews"}
	var denied []string
	for _, a := range actions {
		answer, err := c.at(reviews, "").Create(ctx, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": reviews.Group + "/v1", "kind": reviews.Kind,
			"spec": map[string]any{"resourceAttributes": map[string]any{
				"verb": a.Verb, "group": a.Group, "resource": a.Plural, "subresource": a.Subresource, "namespace": a.Namespace,
				"name": a.Name,
			}},
		}}, metav1.CreateOptions{})
		if err != nil {
			return c.explain(err, Action{Verb: "create", Ref: Ref{Resource: reviews}})
		}
		if allowed, _, _ := unstructured.NestedBool(answer.Object, "status", "allowed"); !allowed {
			denied = append(denied, a.String())
		}
	}
	if len(denied) > 0 {
		return forbidden(strings.Join(denied, ", nor "))
	}
	return nil
}

// explain words a request's failure for people.
func (c *Cluster) explain(err error, a Action) error {
	var answer apierrors.APIStatus
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	// Admission forbids too, in its own words.
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "+a.Verb+" "):
		return forbidden(a.String())
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s does not accept your credentials; log in again, as for kubectl", c.server)
	case apierrors.IsNotFound(err) && a.Name != "":
		return notFound(a.Ref)
	case apierrors.IsConflict(err):
		return fmt.Errorf("%s %s was %w", a.Kind, a.Name, ErrConflict)
	case errors.As(err, &answer):
		return fmt.Errorf("the cluster refused to %s: %w", a, err)
	}
	return fmt.Errorf("the cluster at %s cannot be reached: %w; check --context, and that kubectl reaches it", c.server, err)
}

func notFound(ref Ref) error {
	if ref.Namespace == "" {
		return fmt.Errorf("%s %s was %w", ref.Kind, ref.Name, ErrNotFound)
	}
	return fmt.Errorf("%s %s was %w in namespace %s", ref.Kind, ref.Name, ErrNotFound, ref.Namespace)
}
