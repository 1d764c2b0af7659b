# Two servers, on a PostgreSQL, a Redis and a bucket that you have. docs/deploying.md has the steps.
apiVersion: v1
kind: ConfigMap
metadata:
  name: colab-gate
data:
  COLAB_GATE_PUBLIC_URL: https://gate.example.com
  COLAB_GATE_BACKEND: colab
  # A local run could read the secrets, and would end with its pod.
  COLAB_GATE_LOCAL_TENANTS: none
  # Time for the cluster to stop sending calls to a pod that is ending.
  COLAB_GATE_DRAIN_SECONDS: "10"
  S3_BUCKET: my-gate
  AWS_REGION: eu-west-1
  COLAB_GATE_ADMIN_KEY_FILE: /run/secrets/colab-gate/admin-key
  COLAB_GATE_AGENT_KEY_FILE: /run/secrets/colab-gate/agent-key
  DATABASE_URL_FILE: /run/secrets/colab-gate/database-url
  REDIS_URL_FILE: /run/secrets/colab-gate/redis-url
  GOOGLE_CLIENT_ID: 1234-example.apps.googleusercontent.com
  GOOGLE_CLIENT_SECRET_FILE: /run/secrets/colab-gate/google-client-secret
  GOOGLE_REFRESH_TOKEN_FILE: /run/secrets/colab-gate/google-refresh-token
  # Leave these two out where the pod has a role.
  AWS_ACCESS_KEY_ID_FILE: /run/secrets/colab-gate/aws-access-key-id
  AWS_SECRET_ACCESS_KEY_FILE: /run/secrets/colab-gate/aws-secret-access-key
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: colab-gate
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app: colab-gate }
  template:
    metadata:
      labels: { app: colab-gate }
    spec:
      # Or the Service below sets COLAB_GATE_PORT=tcp://… in each pod.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: colab-gate }
      containers:
        - name: gate
          image: registry.example.com/colab-gate:0.1.0
          envFrom:
            - configMapRef: { name: colab-gate }
          ports:
            - { name: http, containerPort: 7780 }
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          # Not /health: that fails while the database is away, which no restart mends.
          livenessProbe:
            tcpSocket: { port: http }
            periodSeconds: 10
            failureThreshold: 6
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: home, mountPath: /var/lib/colab-gate }
            - { name: tmp, mountPath: /tmp }
            - { name: secrets, mountPath: /run/secrets/colab-gate, readOnly: true }
      volumes:
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        - name: secrets
          # 0440: the pod's group reads them.
          secret: { secretName: colab-gate, defaultMode: 288 }
---
apiVersion: v1
kind: Service
metadata:
  name: colab-gate
spec:
  selector: { app: colab-gate }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: colab-gate
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: colab-gate }
