package fsgroup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eetune/eetune/cmd/eetune-plugin-fsgroup/internal/kube"
)

// A walk is a volume whose files kubelet visits, given an fsGroup.
type walk struct {
	volume string
	why    string
}

// walks judges a pod's volumes. Those that start empty are walked too, but cost nothing.
func walks(ctx context.Context, source kube.Source, w *kube.Workload, spec kube.PodSpec) (found []walk, err error) {
	for _, v := range spec.Volumes {
		var why string
		switch claim := v.PersistentVolumeClaim; {
		case !spec.Mounts(v.Name), claim != nil && claim.ReadOnly:
		case claim != nil:
			why, err = claimWalk(ctx, source, w, claim.ClaimName)
		default:
			why, err = storageWalk(ctx, source, v.VolumeSource, nil)
		}
		if err != nil {
			return nil, err
		}
		if why != "" {
			found = append(found, walk{v.Name, why})
		}
	}
	return found, nil
}

// firstPodSpec is the template with the claims that a StatefulSet adds to its first pod.
func firstPodSpec(w *kube.Workload) kube.PodSpec {
	spec := w.Spec.Template.Spec
	for _, template := range w.Spec.VolumeClaimTemplates {
		claim := &kube.ClaimSource{ClaimName: fmt.Sprintf("%s-%s-%d", template.Name, w.Name, w.Spec.Ordinals.Start)}
		spec.Volumes = slices.DeleteFunc(slices.Clone(spec.Volumes), func(v kube.PodVolume) bool {
			return v.Name == template.Name
		})
		spec.Volumes = append(spec.Volumes, kube.PodVolume{Name: template.Name, PersistentVolumeClaim: claim})
	}
	return spec
}

func claimWalk(ctx context.Context, source kube.Source, w *kube.Workload, name string) (why string, err error) {
	var volume *kube.Volume
	claim, err := kube.Get[kube.Claim](ctx, source, kube.Ref{Resource: kube.Claims, Namespace: w.Namespace, Name: name})
	if err == nil && claim.Spec.VolumeName != "" {
		volume, err = kube.Get[kube.Volume](ctx, source, kube.Ref{Resource: kube.Volumes, Name: claim.Spec.VolumeName})
	}
	switch {
	case err != nil && !errors.Is(err, kube.ErrNotFound):
		return "", err
	case volume == nil && w.File() != "":
		return "the manifests do not show what backs claim " + name +
			"; most block storage is walked, and hostPath and nfs are not", nil
	case volume == nil:
		return "", nil // no storage yet, so no files
	}
	if why, err = storageWalk(ctx, source, volume.Spec.VolumeSource, volume.Spec.AccessModes); why != "" {
		why = "claim " + name + ", " + why
	}
	return why, err
}

// storageWalk says why kubelet walks the storage, or returns "" if it does not.
func storageWalk(ctx context.Context, source kube.Source, v kube.VolumeSource, accessModes []string) (string, error) {
	if kind, storage := v.InTree(); storage != nil && !storage.ReadOnly {
		return "a volume of type " + kind, nil
	}
	if v.CSI == nil || v.CSI.ReadOnly {
		return "", nil
	}
	driver, err := kube.Get[kube.CSIDriver](ctx, source, kube.Ref{Resource: kube.CSIDrivers, Name: v.CSI.Driver})
	if errors.Is(err, kube.ErrNotFound) {
		driver = new(kube.CSIDriver)
	} else if err != nil {
		return "", err
	}
	// No object shows whether a driver applies the group itself, in which case the policy is unused.
	const unless = ", unless the driver applies the group itself"
	switch once := slices.Contains(accessModes, "ReadWriteOnce") || slices.Contains(accessModes, "ReadWriteOncePod"); {
	case driver.Spec.FSGroupPolicy == "File":
		return fmt.Sprintf("CSI driver %s with fsGroupPolicy File%s", v.CSI.Driver, unless), nil
	case driver.Spec.FSGroupPolicy != "None" && once && v.CSI.FSType != "":
		return fmt.Sprintf("CSI driver %s with %s for one writer%s", v.CSI.Driver, v.CSI.FSType, unless), nil
	}
	return "", nil
}
