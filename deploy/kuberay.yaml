# One stream on four workers, for the KubeRay operator. Read docs/cluster.md first.
apiVersion: v1
kind: ConfigMap
metadata:
  name: stream-fs-ray
data:
  stream-fs.toml: |
    brokers = ["kafka:9092"]
    topic = ["claims"]
    target = ["readmitted"]
    message-key = true
    state = "/var/lib/stream-fs/state"
    workers = 4
    ray-address = "auto"
    metrics-host = "0.0.0.0"
    metrics-port = 9464
    log-format = "json"
  # Without this file in its home, Ray asks cloud metadata addresses which cloud it is in.
  ray_bootstrap_config.yaml: "{}"
---
# Every pod mounts it, so that a worker finds its partitions wherever Ray restarts it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: stream-fs-ray
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 200Gi}
---
# Ray's ports run any code that they are sent, and carry patient data.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: stream-fs-ray
spec:
  podSelector: &ours
    matchLabels:
      app.kubernetes.io/part-of: stream-fs-ray
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *ours
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              app.kubernetes.io/name: kuberay-operator
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 9464
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: stream-fs
spec:
  entrypoint: stream-fs run --config /etc/stream-fs/stream-fs.toml
  submissionMode: HTTPMode
  backoffLimit: 1000 # If the coordinator dies, the operator starts the cluster again.
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"} # The coordinator has the head to itself.
      template:
        metadata: &metadata
          labels:
            app.kubernetes.io/part-of: stream-fs-ray
        spec: &pod
          automountServiceAccountToken: false
          enableServiceLinks: false # They would be named STREAM_FS_..., as settings are.
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 100
            fsGroupChangePolicy: OnRootMismatch
          containers:
            - name: ray
              image: stream-fs-ray:0.1.0
              env:
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: RAY_USAGE_STATS_REPORT_URL, value: ""} # Or Ray reports that they are off.
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {memory: 8Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: state, mountPath: /var/lib/stream-fs}
                - {name: settings, mountPath: /etc/stream-fs, readOnly: true}
                - name: settings
                  mountPath: /home/ray/ray_bootstrap_config.yaml
                  subPath: ray_bootstrap_config.yaml
          volumes:
            - name: state
              persistentVolumeClaim: {claimName: stream-fs-ray}
            - name: settings
              configMap: {name: stream-fs-ray}
    workerGroupSpecs:
      - groupName: partitions
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {num-cpus: "2"}
        template:
          metadata: *metadata
          spec: *pod
