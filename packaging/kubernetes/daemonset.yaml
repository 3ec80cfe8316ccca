apiVersion: v1
kind: Namespace
metadata:
  name: threadfit
  labels:
    # hostPID and added capabilities are beyond the baseline policy.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: threadfit
  namespace: threadfit
data:
  threadfit.toml: |
    [http]
    listen = "0.0.0.0:9867"
    user = "prometheus"
    password_file = "login/password"
---
# One DaemonSet for the nodes without an NVIDIA GPU, and one for those with.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata:
      name: threadfit
      namespace: threadfit
    spec:
      selector:
        matchLabels: &labels
          app.kubernetes.io/name: threadfit
          app.kubernetes.io/component: cpu
      template:
        metadata:
          labels: *labels
        spec: &pod
          hostPID: true
          automountServiceAccountToken: false
          nodeSelector:
            kubernetes.io/os: linux
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions:
                      - {key: nvidia.com/gpu.present, operator: NotIn, values: ["true"]}
          tolerations:
            - operator: Exists
          containers:
            - &container
              name: threadfit
              # Build it from packaging/Containerfile, and name your own registry here.
              image: registry.example.org/threadfit:0.1.0
              # In a cgroup namespace of its own it could not find other pods' quotas, so it joins the node's.
              command: [nsenter, --target=1, --cgroup, threadfit, daemon, --state-dir, /var/lib/threadfit, --config, /etc/threadfit/threadfit.toml]
              ports:
                - name: metrics
                  containerPort: 9867
              livenessProbe:
                httpGet:
                  path: /healthz
                  port: metrics
                initialDelaySeconds: 10
                timeoutSeconds: 5
              resources:
                requests:
                  cpu: 10m
                  memory: 64Mi
                limits:
                  memory: 256Mi
              securityContext:
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: true # Kubernetes implies it with SYS_ADMIN; the daemon gives it up itself
                capabilities:
                  drop: [ALL]
                  # SETUID, SETGID and CHOWN are used once, to stop being root and hand over the history's folder.
                  add: [SYS_PTRACE, DAC_READ_SEARCH, PERFMON, BPF, SYS_ADMIN, IPC_LOCK, SETUID, SETGID, CHOWN]
                # The default profile forbids reading processes that are under another. This field needs Kubernetes 1.30.
                appArmorProfile:
                  type: Unconfined
              volumeMounts:
                - name: cgroups
                  mountPath: /sys/fs/cgroup
                  readOnly: true
                - name: settings
                  mountPath: /etc/threadfit
                  readOnly: true
                - name: history
                  mountPath: /var/lib/threadfit
                - name: socket
                  mountPath: /run/threadfit
          volumes:
            - name: settings
              projected:
                defaultMode: 0400
                sources:
                  - configMap:
                      name: threadfit
                  # The pod waits until you have made this Secret, as deployment.md shows. There is no default password.
                  - secret:
                      name: threadfit-login
                      items:
                        - key: password
                          path: login/password
            - name: cgroups
              hostPath:
                path: /sys/fs/cgroup
                type: Directory
            # On the node, so that it outlives the pod.
            - name: history
              hostPath:
                path: /var/lib/threadfit
                type: DirectoryOrCreate
            # For `kubectl exec POD -- threadfit jobs`.
            - name: socket
              emptyDir: {}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata:
      name: threadfit-gpu
      namespace: threadfit
    spec:
      selector:
        matchLabels: &gpu-labels
          app.kubernetes.io/name: threadfit
          app.kubernetes.io/component: gpu
      template:
        metadata:
          labels: *gpu-labels
        spec:
          <<: *pod
          # NVIDIA's GPU Operator makes this class, and labels the nodes.
          runtimeClassName: nvidia
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions:
                      - {key: nvidia.com/gpu.present, operator: In, values: ["true"]}
          containers:
            - <<: *container
              # NVIDIA's runtime then adds NVML and the devices. Asking for nvidia.com/gpu would take a GPU from the jobs.
              env:
                - {name: NVIDIA_VISIBLE_DEVICES, value: all}
                - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
