apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock

# Nothing asks kubelet's own server for anything.
enableServer: false
address: 127.0.0.1
healthzPort: 0
readOnlyPort: 0

# Leave the machine as it is.
protectKernelDefaults: true
cgroupsPerQOS: false
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
oomScoreAdj: 0
maxOpenFiles: 4096
volumePluginDir: /run/flex
resolvConf: ""

# Swap or a fullish disk must not cost a pod, or the only image.
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 50Mi
