# One workload with one volume. {{.Name}} and the like are filled in by the tests.
apiVersion: v1
kind: PersistentVolume
metadata: {name: {{.Name}}}
spec:
  {{.Source}}: {path: {{.Path}}}
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: default, name: {{.Name}}}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{.Name}}}
spec:
  volumeName: {{.Name}}
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: apps/v1
kind: {{.Kind}}
metadata:
  name: {{.Name}}
  labels: {app: {{.Name}}}
spec:
  selector: {matchLabels: {app: {{.Name}}}}
  template:
    metadata:
      labels: {app: {{.Name}}}
    spec:
      hostNetwork: true
      automountServiceAccountToken: false
      securityContext: {{.Security}}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: {{.Name}}}
      containers:
        - name: app
          image: localhost/busybox:lab
          imagePullPolicy: Never
          command: [sh, -c, 'trap exit TERM; sleep 1000000 & wait']
          volumeMounts: [{name: data, mountPath: /data}]
          securityContext: {runAsUser: 1000}
        {{- if .NeedsRepair}}
          readinessProbe:
            exec: {command: [sh, -c, '! test -e /data/key || cat /data/key']}
            periodSeconds: 1
            timeoutSeconds: 5
        # As it stops, it leaves a file that the next pod can read only if kubelet repairs it.
        - name: rotate-key
          image: localhost/busybox:lab
          imagePullPolicy: Never
          command: [sh, -c, 'trap "rm -f /data/key; umask 077; echo key >/data/key; exit" TERM; sleep 1000000 & wait']
          volumeMounts: [{name: data, mountPath: /data}]
        {{- end}}
