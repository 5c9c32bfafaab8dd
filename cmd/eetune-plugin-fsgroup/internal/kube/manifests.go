package kube

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// fileAnnotation carries an object's file, in memory only.
const fileAnnotation = "eetune/file"

const maxManifestSize = 32 << 20

// Manifests are objects that were read from files.
type Manifests struct {
	namespace string
	objects   map[Ref]*unstructured.Unstructured
}

// ReadManifests reads a file, the YAML and JSON files below a folder, or with "-"
// the standard input. Objects that name no namespace get the given one, or "default".
func ReadManifests(path, namespace string) (*Manifests, error) {
	m := &Manifests{namespace: cmp.Or(namespace, "default"), objects: map[Ref]*unstructured.Unstructured{}}
	if path == "-" {
		return m, m.read("the standard input", os.Stdin)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%w; correct --manifests", err)
	}
	if !info.IsDir() {
		return m, m.readFile(path)
	}
	// The separator makes WalkDir follow a link to the folder.
	root := path + string(filepath.Separator)
	return m, filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			return nil
		}
		return m.readFile(name)
	})
}

func (m *Manifests) readFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return m.read(name, file)
}

func (m *Manifests) read(name string, r io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxManifestSize+1))
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	} else if len(data) > maxManifestSize {
		return fmt.Errorf("%s is above the size limit of %d MiB for a manifest; split it", name, maxManifestSize>>20)
	}
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for n := 1; ; n++ {
		var value any
		text, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = yaml.Unmarshal(text, &value)
		}
		switch {
		case err != nil && bytes.Contains(text, []byte("{{")):
			return fmt.Errorf("%s is a template; render it first, "+
				"as in `helm template CHART | eetune check --targets fsgroup --manifests -`", name)
		case err != nil:
			return fmt.Errorf("document %d of %s is neither YAML nor JSON: %w", n, name, err)
		}
		if err := m.add(name, value); err != nil {
			return err
		}
	}
}

// add keeps an object, or a list's, if it is of a kind that matters.
func (m *Manifests) add(file string, value any) error {
	content, _ := value.(map[string]any)
	object := &unstructured.Unstructured{Object: content}
	if items, ok := content["items"].([]any); ok && strings.HasSuffix(object.GetKind(), "List") {
		for _, item := range items {
			if err := m.add(file, item); err != nil {
				return err
			}
		}
		return nil
	}
	known := []Resource{StatefulSets, Deployments, DaemonSets, Claims, Volumes, CSIDrivers}
	i := slices.IndexFunc(known, func(r Resource) bool {
		return r.Kind == object.GetKind() && r.Group == object.GroupVersionKind().Group
	})
	if i < 0 {
		return nil
	}
	ref := Ref{Resource: known[i], Name: object.GetName()}
	if ref.Name == "" || strings.Contains(ref.Name+object.GetNamespace(), "/") {
		return fmt.Errorf("a %s in %s has no valid name; correct its metadata", ref.Kind, file)
	}
	if ref.Resource != Volumes && ref.Resource != CSIDrivers {
		ref.Namespace = cmp.Or(object.GetNamespace(), m.namespace)
	}
	if earlier := m.objects[ref]; earlier != nil {
		return fmt.Errorf("%s %s is in both %s and %s; name one of them, or render overlays with `kubectl kustomize` first",
			ref.Kind, ref.Name, earlier.GetAnnotations()[fileAnnotation], file)
	}
	object.SetNamespace(ref.Namespace)
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{fileAnnotation: file}))
	m.objects[ref] = object
	return nil
}

// Namespace is empty: whoever names a file means all that is in it.
func (*Manifests) Namespace() string { return "" }

func (m *Manifests) get(_ context.Context, ref Ref) (*unstructured.Unstructured, error) {
	if object := m.objects[ref]; object != nil {
		return object, nil
	}
	return nil, notFound(ref)
}

//nolint:unparam // a Source may fail, though this one cannot
func (m *Manifests) list(_ context.Context, r Resource, f Filter) ([]unstructured.Unstructured, error) {
	var objects []unstructured.Unstructured
	for ref, object := range m.objects {
		if ref.Resource == r && (f.Namespace == "" || f.Namespace == ref.Namespace) &&
			(f.Labels == nil || f.Labels.Matches(labels.Set(object.GetLabels()))) {
			objects = append(objects, *object)
		}
	}
	return objects, nil
}
