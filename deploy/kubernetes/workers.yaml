# Workers for the frames that the shards' own have no time for. Each uses one core.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hdtd-worker
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: hdtd, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hdtd, app.kubernetes.io/component: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: hdtd
          image: hdtd
          args:
            - worker
            - --connect=tcp://hdtd:5557
            - --key=/run/hdtd/worker.key_secret
            - --server-key=/run/hdtd/daemon.key
            - --parser=plates # and every other that a camera uses
            - --http=0.0.0.0:9557
          ports:
            - {name: probes, containerPort: 9557}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
          # On another processor than the image's builder, a new pod first compiles the kernels.
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /run/hdtd, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: secrets, secret: {secretName: hdtd-worker, defaultMode: 0440}}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
# monitoring/adapter.yml defines the metric. Without it, the number of workers stays as it is.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: hdtd-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: hdtd-worker}
  minReplicas: 1
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric: {name: hdtd_workers_wanted}
        target: {type: AverageValue, averageValue: "1"}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 900} # traffic comes in waves, and a start is slow
