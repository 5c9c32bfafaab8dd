package fsgroup

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/plugintest"
	"github.com/eetune/eetune/plugins/protocol"
)

type resource = unstructured.Unstructured

// A standIn plays an API server, and the controller and kubelet of the StatefulSet
// "app". It serves two objects to a page, and fails the test on a request that
// it does not expect. testinfra/kubernetes has the real ones.
type standIn struct {
	t          *testing.T
	server     *httptest.Server
	kubeconfig string

	mu      sync.Mutex
	objects map[string]*resource // by "plural/namespace/name"
	version int
	// denied lists requests such as "list pods" that get a 403.
	denied []string
	// before may change the objects, or answer, ahead of each request.
	before func(request string) *apierrors.StatusError
	// needsWalk keeps a pod that skips the walk from becoming Ready.
	needsWalk bool
	requests  []string
}

// The stand-in starts with these objects, of which a pod waited 90 s for its volume.
const (
	appYAML = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: team, name: app, uid: app, generation: 1, labels: {app: app}},
  spec: {selector: {matchLabels: {app: app}}, volumeClaimTemplates: [{metadata: {name: data}}],
    template: {spec: {securityContext: {fsGroup: 1000}, containers: [{name: main, volumeMounts: [{name: data}]}]}}},
  status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, updateRevision: of-}}`
	podYAML = `{apiVersion: v1, kind: Pod, metadata: {namespace: team, name: app-0, uid: first, labels: {app: app, controller-revision-hash: of-},
    ownerReferences: [{kind: StatefulSet, name: app, uid: app, controller: true}]},
  spec: {securityContext: {fsGroup: 1000}, containers: [{name: main, volumeMounts: [{name: data}]}],
    volumes: [{name: data, persistentVolumeClaim: {claimName: data-app-0}}]},
  status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-01T09:01:40Z"},
    {type: PodScheduled, status: "True", lastTransitionTime: "2026-03-01T09:00:00Z"},
    {type: PodReadyToStartContainers, status: "True", lastTransitionTime: "2026-03-01T09:01:30Z"}]}}`
	claimYAML  = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: team, name: data-app-0}, spec: {volumeName: disk}}`
	volumeYAML = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], local: {path: /srv}}}`

	app, pod, volume = "statefulsets/team/app", "pods/team/app-0", "persistentvolumes//disk"
)

func newStandIn(t *testing.T) *standIn {
	s := &standIn{t: t, objects: map[string]*resource{}, kubeconfig: filepath.Join(t.TempDir(), "config")}
	s.add(appYAML, podYAML, claimYAML, volumeYAML)
	s.server = httptest.NewServer(s)
	t.Cleanup(s.server.Close)
	must(t, os.WriteFile(s.kubeconfig, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: team,
  clusters: [{name: c, cluster: {server: %q}}],
  contexts: [{name: team, context: {cluster: c, namespace: team}}, {name: other, context: {cluster: c, namespace: other}}]}`, s.server.URL), 0o600))
	return s
}

func (s *standIn) parse(text string) (content map[string]any) {
	// The leading comment keeps flow-style YAML from being taken for JSON.
	must(s.t, yaml.Unmarshal([]byte("#\n"+text), &content))
	return content
}

func (s *standIn) add(documents ...string) {
	for _, text := range documents {
		o := &resource{Object: s.parse(text)}
		s.objects[strings.ToLower(o.GetKind())+"s/"+o.GetNamespace()+"/"+o.GetName()] = o
		s.touch(o)
	}
}

// edit merges YAML into an object.
func (s *standIn) edit(key, patch string) {
	mergePatch(s.objects[key].Object, s.parse(patch))
	s.touch(s.objects[key])
}

func (s *standIn) touch(o *resource) {
	s.version++
	o.SetResourceVersion(strconv.Itoa(s.version))
}

func mergePatch(into, patch map[string]any) {
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(into, key)
		case map[string]any:
			if _, ok := into[key].(map[string]any); !ok {
				into[key] = map[string]any{}
			}
			mergePatch(into[key].(map[string]any), value)
		default:
			into[key] = value
		}
	}
}

func (s *standIn) policy() string {
	policy, _, _ := unstructured.NestedString(s.objects[app].Object, strings.Split(policyField, ".")...)
	return policy
}

func (s *standIn) podReady() bool {
	conditions, _, _ := unstructured.NestedSlice(s.objects[pod].Object, "status", "conditions")
	return conditions[0].(map[string]any)["status"] == "True"
}

// replacePod starts the pod anew from the template.
func (s *standIn) replacePod() {
	text := strings.NewReplacer("uid: first", fmt.Sprint("uid: pod", s.version), "of-", "of-"+s.policy()).Replace(podYAML)
	if s.needsWalk && s.policy() == onRootMismatch {
		text = strings.Replace(text, `Ready, status: "True"`, `Ready, status: "False", message: it cannot read its key`, 1)
	}
	s.add(text)
	if s.policy() != "" {
		s.edit(pod, "spec: {securityContext: {fsGroupChangePolicy: "+s.policy()+"}}")
	}
	s.edit(app, "status: {updatedReplicas: 1}")
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	answer, failure := s.answer(r)
	if failure != nil {
		failure.ErrStatus.APIVersion, failure.ErrStatus.Kind = "v1", "Status"
		w.WriteHeader(int(failure.ErrStatus.Code))
		answer = failure.ErrStatus
	}
	_ = json.NewEncoder(w).Encode(answer) // the client may have given up
}

func (s *standIn) answer(r *http.Request) (any, *apierrors.StatusError) {
	var namespace string
	_, path, _ := strings.Cut(r.URL.Path, "/v1/")
	parts := append(strings.Split(path, "/"), "", "")
	if parts[0] == "namespaces" {
		namespace, parts = parts[1], parts[2:]
	}
	plural, name := parts[0], parts[1]
	verb := map[string]string{"GET": "get", "POST": "create", "PATCH": "patch", "DELETE": "delete"}[r.Method]
	if verb == "get" && name == "" {
		verb = "list"
	}
	request, kind := strings.TrimSuffix(verb+" "+plural+"/"+parts[2], "/"), schema.GroupResource{Resource: plural}
	s.requests = append(s.requests, request)
	if slices.Contains(s.denied, request) {
		return nil, apierrors.NewForbidden(kind, name, fmt.Errorf("User %q cannot %s resource %q", "viewer", verb, plural))
	}
	if s.before != nil {
		if failure := s.before(request); failure != nil {
			return nil, failure
		}
	}

	var body map[string]any
	_ = json.NewDecoder(r.Body).Decode(&body) // reads have none
	field := func(path string) string {
		value, _, _ := unstructured.NestedString(body, strings.Split(path, ".")...)
		return value
	}
	switch target := s.objects[plural+"/"+namespace+"/"+name]; {
	case verb == "list":
		return s.list(plural, namespace, r), nil
	case request == "create selfsubjectaccessreviews":
		const at = "spec.resourceAttributes."
		asked := strings.TrimSuffix(field(at+"verb")+" "+field(at+"resource")+"/"+field(at+"subresource"), "/")
		body["status"] = map[string]any{"allowed": !slices.Contains(s.denied, asked)}
		return body, nil
	case target == nil:
		return nil, apierrors.NewNotFound(kind, name)
	case verb == "get":
		return target, nil
	case request == "patch statefulsets" && r.URL.Query().Get("fieldManager") == "eetune" &&
		r.Header.Get("Content-Type") == "application/merge-patch+json" && field("metadata.resourceVersion") != "":
		if field("metadata.resourceVersion") != target.GetResourceVersion() {
			return nil, apierrors.NewConflict(kind, name, fmt.Errorf("the object has been modified"))
		}
		s.patchApp(body)
		return target, nil
	case request == "delete pods" && field("preconditions.uid") == string(target.GetUID()),
		request == "create pods/eviction" && field("deleteOptions.preconditions.uid") == string(target.GetUID()):
		s.replacePod()
		return target, nil
	}
	s.t.Errorf("the stand-in does not expect %s %s %v", r.Method, r.URL, body)
	return nil, apierrors.NewBadRequest("unexpected")
}

// patchApp rolls the pod if the template changes, but like the real controller waits for one that is not Ready.
func (s *standIn) patchApp(patch map[string]any) {
	was := s.policy()
	mergePatch(s.objects[app].Object, patch)
	s.edit(app, "status: {updateRevision: of-"+s.policy()+"}")
	if s.policy() != was {
		if s.edit(app, "status: {updatedReplicas: 0}"); s.podReady() {
			s.replacePod()
		}
	}
}

func (s *standIn) list(plural, namespace string, r *http.Request) map[string]any {
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		s.t.Error(err)
		selector = labels.Nothing()
	}
	wanted := fields.ParseSelectorOrDie(r.URL.Query().Get("fieldSelector"))
	hasFields := func(o *resource) bool {
		values := fields.Set{}
		for _, requirement := range wanted.Requirements() {
			values[requirement.Field], _, _ = unstructured.NestedString(o.Object, strings.Split(requirement.Field, ".")...)
		}
		return wanted.Matches(values)
	}
	items := []*resource{}
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if o := s.objects[key]; strings.HasPrefix(key, plural+"/") && (namespace == "" || o.GetNamespace() == namespace) &&
			selector.Matches(labels.Set(o.GetLabels())) && hasFields(o) {
			items = append(items, o)
		}
	}
	const page = 2
	from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
	items, next := items[from:], ""
	if r.URL.Query().Has("limit") && len(items) > page {
		items, next = items[:page], strconv.Itoa(from+page)
	}
	return map[string]any{"apiVersion": "v1", "kind": "List", "metadata": map[string]any{"continue": next}, "items": items}
}

// writes lists the requests that could change something.
func (s *standIn) writes() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(slices.DeleteFunc(slices.Clone(s.requests), func(r string) bool {
		return strings.HasPrefix(r, "get ") || strings.HasPrefix(r, "list ") || strings.HasSuffix(r, "reviews")
	}), ", ")
}

// plugin returns the backend behind gRPC, and "app" as its subject. Options are NAME=VALUE.
func (s *standIn) plugin(options ...string) (*protocol.Client, plugins.Subject) {
	given := map[string]string{"kubeconfig": s.kubeconfig, "settle_time": "0s", "restart_timeout": "20s"}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		given[name] = value
	}
	backend := new(Backend)
	resolved, err := backend.Info().Resolve(given)
	must(s.t, err)
	return plugintest.Dial(s.t, backend), plugins.Subject{Name: "team/statefulset/app", Options: resolved}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect checks that an answer, as fmt prints it, holds each text.
func expect(t *testing.T, answer any, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if got := fmt.Sprintf("%+v", answer); !strings.Contains(got, text) {
			t.Errorf("want %q in: %s", text, got)
		}
	}
}
