// Package kube reads Kubernetes objects from a cluster or from manifests, and
// makes the few writes that the plugin needs.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Resource is a kind of object. All that are used here are at version v1.
type Resource struct {
	Kind, Group, Plural string
}

// The resources that the plugin knows.
var (
	StatefulSets = Resource{"StatefulSet", "apps", "statefulsets"}
	Deployments  = Resource{"Deployment", "apps", "deployments"}
	DaemonSets   = Resource{"DaemonSet", "apps", "daemonsets"}
	Pods         = Resource{"Pod", "", "pods"}
	Events       = Resource{"Event", "", "events"}
	Claims       = Resource{"PersistentVolumeClaim", "", "persistentvolumeclaims"}
	Volumes      = Resource{"PersistentVolume", "", "persistentvolumes"}
	CSIDrivers   = Resource{"CSIDriver", "storage.k8s.io", "csidrivers"}
)

func (r Resource) path() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: r.Group, Version: "v1", Resource: r.Plural}
}

// A Ref names one object. Its namespace is empty if its kind has none.
type Ref struct {
	Resource
	Namespace, Name string
}

// A Filter selects objects. An empty namespace means all, and so does a nil selector.
type Filter struct {
	Namespace string
	Labels    labels.Selector
	Fields    fields.Set
}

// ErrNotFound means that there is no such object.
var ErrNotFound = errors.New("not found")

// A Source is a [Cluster] or [Manifests]. Read it with [Get] and [List].
type Source interface {
	// Namespace is the one to look in where the user names none. Empty means all.
	Namespace() string
	get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error)
	list(ctx context.Context, r Resource, f Filter) ([]unstructured.Unstructured, error)
}

// Get reads one object.
func Get[T any](ctx context.Context, source Source, ref Ref) (*T, error) {
	object, err := source.get(ctx, ref)
	if err != nil {
		return nil, err
	}
	return decode[T](object)
}

// List reads every object that the filter selects.
func List[T any](ctx context.Context, source Source, r Resource, f Filter) ([]*T, error) {
	objects, err := source.list(ctx, r, f)
	if err != nil {
		return nil, err
	}
	decoded := make([]*T, len(objects))
	for i := range objects {
		if decoded[i], err = decode[T](&objects[i]); err != nil {
			return nil, err
		}
	}
	return decoded, nil
}

func decode[T any](object *unstructured.Unstructured) (*T, error) {
	into := new(T)
	data, err := json.Marshal(object.Object)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a %s", mistyped.Field, mistyped.Value)
	}
	if err != nil {
		name := object.GetKind() + " " + object.GetName()
		if file := object.GetAnnotations()[fileAnnotation]; file != "" {
			name += " in " + file
		}
		return nil, fmt.Errorf("%s is not valid: %w", name, err)
	}
	return into, nil
}
