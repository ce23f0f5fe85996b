# One stream. Set the image, the settings and the secret first: see docs/deployment.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: stream-fs
data:
  stream-fs.toml: |
    brokers = ["kafka:9093"]
    topic = ["admissions"]
    target = ["readmitted"]
    key = "encounter_id"
    security-protocol = "SASL_SSL"
    sasl-mechanism = "SCRAM-SHA-512"
    sasl-username = "stream-fs"
    sasl-password-file = "/etc/stream-fs/kafka/password"
    ssl-cafile = "/etc/stream-fs/kafka/ca.pem"
    state = "/var/lib/stream-fs/state"
    memory = "512MB"
    metrics-host = "0.0.0.0"
    metrics-port = 9464
    log-format = "json"
---
apiVersion: v1
kind: Service
metadata:
  name: stream-fs
  labels: &labels
    app.kubernetes.io/name: stream-fs
spec:
  clusterIP: None
  publishNotReadyAddresses: true # Metrics matter most while it waits for a broker.
  selector: *labels
  ports:
    - {name: metrics, port: 9464}
---
# The metrics port has no authentication, and it names the selected features.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: stream-fs
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: stream-fs
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: metrics
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: stream-fs
spec:
  # One process reads all partitions. A second replica would fence the first, not share its work.
  replicas: 1
  serviceName: stream-fs
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: stream-fs
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would be named STREAM_FS_..., as settings are.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch # Otherwise each start opens the state to the group.
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: stream-fs
          image: stream-fs:0.1.0
          args: [run, --config=/etc/stream-fs/settings/stream-fs.toml]
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 12
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 10
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/stream-fs}
            - {name: settings, mountPath: /etc/stream-fs/settings, readOnly: true}
            - {name: kafka, mountPath: /etc/stream-fs/kafka, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: settings
          configMap: {name: stream-fs}
        - name: kafka
          secret: {secretName: stream-fs-kafka, defaultMode: 0440}
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
