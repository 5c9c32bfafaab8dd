package kube

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A Pod has the fields that the plugin reads.
type Pod struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              PodSpec
	Status            struct {
		Phase      string
		Conditions []struct {
			Type, Status, Message string
			LastTransitionTime    time.Time
		}
		InitContainerStatuses, ContainerStatuses []ContainerStatus
	}
	// FirstPull is when kubelet began to pull an image for the pod. Only events tell that, and they expire.
	FirstPull time.Time `json:"-"`
}

// A PodSpec is a pod's, or a template's.
type PodSpec struct {
	NodeName                   string
	SecurityContext            SecurityContext
	InitContainers, Containers []Container
	Volumes                    []PodVolume
}

// A SecurityContext is a pod's. A container's has no fsGroup fields, but manifests put them there by mistake.
type SecurityContext struct {
	FSGroup             *int64
	FSGroupChangePolicy *string
	SELinuxOptions      map[string]string
}

// Policy is empty where it is unset.
func (c SecurityContext) Policy() string {
	if c.FSGroupChangePolicy == nil {
		return ""
	}
	return *c.FSGroupChangePolicy
}

// A Container is part of a [PodSpec].
type Container struct {
	Name            string
	SecurityContext SecurityContext
	VolumeMounts    []struct{ Name string }
}

// AllContainers includes the init containers.
func (s PodSpec) AllContainers() []Container { return slices.Concat(s.InitContainers, s.Containers) }

// Mounts reports whether any container mounts the volume. Kubelet sets up no other.
func (s PodSpec) Mounts(volume string) bool {
	return slices.ContainsFunc(s.AllContainers(), func(c Container) bool {
		return slices.Contains(c.VolumeMounts, struct{ Name string }{volume})
	})
}

// A ContainerStatus is part of a [Pod].
type ContainerStatus struct {
	Name             string
	RestartCount     int
	State, LastState struct {
		Waiting             struct{ Reason string }
		Running, Terminated struct{ StartedAt time.Time }
	}
}

// An Event is one about a pod.
type Event struct {
	InvolvedObject                struct{ UID types.UID }
	Message                       string
	FirstTimestamp, LastTimestamp time.Time
}

// Ref names the pod.
func (p *Pod) Ref() Ref { return Ref{Pods, p.Namespace, p.Name} }

// Since returns when a condition became true, or the zero time if it is not.
func (p *Pod) Since(condition string) time.Time {
	for _, c := range p.Status.Conditions {
		if c.Type == condition && c.Status == "True" {
			return c.LastTransitionTime
		}
	}
	return time.Time{}
}

// Ending reports whether the pod has been deleted.
func (p *Pod) Ending() bool { return p.DeletionTimestamp != nil }

// Ready reports whether the pod serves, and is to go on.
func (p *Pod) Ready() bool { return !p.Ending() && !p.Since("Ready").IsZero() }

func (p *Pod) containers() []ContainerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

// Restarts sums those of its containers.
func (p *Pod) Restarts() (n int) {
	for _, c := range p.containers() {
		n += c.RestartCount
	}
	return n
}

// FirstStart is the earliest start of a container that the status still shows, or the zero time.
func (p *Pod) FirstStart() (first time.Time) {
	for _, c := range p.containers() {
		starts := []time.Time{c.State.Running.StartedAt, c.State.Terminated.StartedAt, c.LastState.Terminated.StartedAt}
		for _, start := range starts {
			if start.Unix() > 0 && (first.IsZero() || start.Before(first)) {
				first = start
			}
		}
	}
	return first
}

// Trouble says in the cluster's words why the pod is not Ready.
func (p *Pod) Trouble() string {
	for _, c := range p.containers() {
		if reason := c.State.Waiting.Reason; reason != "" {
			return "container " + c.Name + ": " + reason
		}
	}
	for _, c := range p.Status.Conditions {
		if c.Status != "True" && c.Message != "" {
			return c.Message
		}
	}
	return "phase " + p.Status.Phase
}
