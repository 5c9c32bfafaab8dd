package kube

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A VolumeSource has the kinds of storage that kubelet may walk and that outlive a pod. At most one is set.
type VolumeSource struct {
	CSI *Storage

	Local, ISCSI, FC, RBD, FlexVolume, PortworxVolume                         *Storage
	AWSElasticBlockStore, GCEPersistentDisk, AzureDisk, Cinder, VsphereVolume *Storage
}

// Storage has the fields that the kinds of storage share.
type Storage struct {
	Driver, FSType string
	ReadOnly       bool
}

// InTree returns the source's kind and settings, unless it is CSI or none of those above.
func (s VolumeSource) InTree() (kind string, storage *Storage) {
	for kind, storage := range map[string]*Storage{
		"local": s.Local, "iscsi": s.ISCSI, "fc": s.FC, "rbd": s.RBD, "flexVolume": s.FlexVolume,
		"portworxVolume":       s.PortworxVolume,
		"awsElasticBlockStore": s.AWSElasticBlockStore, "gcePersistentDisk": s.GCEPersistentDisk, "azureDisk": s.AzureDisk,
		"cinder": s.Cinder, "vsphereVolume": s.VsphereVolume,
	} {
		if storage != nil {
			return kind, storage
		}
	}
	return "", nil
}

// A PodVolume is part of a [PodSpec].
type PodVolume struct {
	Name                  string
	PersistentVolumeClaim *ClaimSource
	VolumeSource
}

// A ClaimSource is a pod's use of a claim.
type ClaimSource struct {
	ClaimName string
	ReadOnly  bool
}

// A Claim is a PersistentVolumeClaim.
type Claim struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct{ VolumeName string }
}

// A Volume is a PersistentVolume.
type Volume struct {
	Spec struct {
		AccessModes []string
		VolumeSource
	}
}

// A CSIDriver says what kubelet does for a driver.
type CSIDriver struct {
	Spec struct{ FSGroupPolicy string }
}
