# Three servers, a watcher and a feed, on nodes that are run elsewhere. operations.md says how to use it.
#
# The two jobs have the release in their names, since a job cannot be changed. Each release runs them
# again, which is safe. They are not init containers, or no server could start while a node is down.
#
# Both need every node. With the default backoffLimit of 6, a node that is away for about ten minutes
# would fail a job for good, and the rollout with it. With 1000 it is tried every few minutes, for days.
# A job that has ended, also by failing, is kept for a day, so that it can be looked at.
apiVersion: batch/v1
kind: Job
metadata:
  name: ticketd-init-0-4-0
spec:
  backoffLimit: 1000
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: OnFailure
      enableServiceLinks: false
      containers:
        - name: init
          image: ticketd:0.4.0
          args: [init, --db-file, /secrets/nodes.txt]
          volumeMounts: [{ name: secrets, mountPath: /secrets, readOnly: true }]
      volumes: [{ name: secrets, secret: { secretName: ticketd } }]
---
# A new server is unready until the nodes have its schema, so a rollout waits for this job while the
# old servers go on.
apiVersion: batch/v1
kind: Job
metadata:
  name: ticketd-migrate-0-4-0
spec:
  backoffLimit: 1000
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: OnFailure
      enableServiceLinks: false
      containers:
        - name: migrate
          image: ticketd:0.4.0
          args: [migrate, --db-file, /secrets/nodes.txt]
          volumeMounts: [{ name: secrets, mountPath: /secrets, readOnly: true }]
      volumes: [{ name: secrets, secret: { secretName: ticketd } }]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ticketd
spec:
  replicas: 3
  selector:
    matchLabels: { app: ticketd }
  template:
    metadata:
      labels: { app: ticketd }
      # For a Prometheus that discovers pods by the usual annotations.
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
        prometheus.io/path: /metrics
    spec:
      # They would set variables that start with TICKETD_.
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: ticketd }
      containers:
        - name: server
          image: ticketd:0.4.0
          args:
            - serve
            - --db-file=/secrets/nodes.txt
            # Without it, a server makes no change: it creates no sequence and leases no range.
            - --admin-token-file=/secrets/admin.txt
            - --drain-delay=10s
          # As in the image. Keep these if you add options of your own.
          env: [{ name: NODE_OPTIONS, value: "--max-semi-space-size=16 --max-old-space-size=1024" }]
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: http, containerPort: 9090 }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /livez, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 200Mi }
            limits: { memory: 512Mi }
          volumeMounts: [{ name: secrets, mountPath: /secrets, readOnly: true }]
      volumes: [{ name: secrets, secret: { secretName: ticketd } }]
---
# Recovers a node that a failover to an asynchronous replica has fenced. Where a person is to decide
# instead, delete this Deployment. runbooks.md says which to choose.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ticketd-watcher
spec:
  # Any number may run, and one finishes what another began.
  replicas: 2
  selector:
    matchLabels: { app: ticketd-watcher }
  template:
    metadata:
      labels: { app: ticketd-watcher }
    spec:
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: ticketd-watcher }
      containers:
        - name: watcher
          image: ticketd:0.4.0
          args: [node, watch, --db-file=/secrets/nodes.txt]
          env: [{ name: NODE_OPTIONS, value: "--max-semi-space-size=16 --max-old-space-size=1024" }]
          resources:
            requests: { cpu: 50m, memory: 100Mi }
            limits: { memory: 512Mi }
          volumeMounts: [{ name: secrets, mountPath: /secrets, readOnly: true }]
      volumes: [{ name: secrets, secret: { secretName: ticketd } }]
---
# Keeps columns supplied with IDs, as feed.md describes. Name your own columns, add their databases'
# URLs to the secret as shards.txt, and take `suspend` out. Without fed columns, delete it.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: ticketd-feed
spec:
  suspend: true
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # The next run is the retry. A failed one is what to alert on, and one that hangs must not stop the next.
      backoffLimit: 0
      activeDeadlineSeconds: 240
      template:
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          securityContext: { runAsNonRoot: true }
          containers:
            - name: feed
              image: ticketd:0.4.0
              args:
                - feed
                - orders=orders.id
                - --into-file=/secrets/shards.txt
                - --server=ticketd:50051
                - --token-file=/secrets/admin.txt
              volumeMounts: [{ name: secrets, mountPath: /secrets, readOnly: true }]
          volumes: [{ name: secrets, secret: { secretName: ticketd } }]
---
apiVersion: v1
kind: Service
metadata:
  name: ticketd
spec:
  clusterIP: None
  selector: { app: ticketd }
  ports: [{ name: grpc, port: 50051 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ticketd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: ticketd }
