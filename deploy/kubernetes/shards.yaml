# Headless, so that the name gives every shard's address, and each worker serves them all.
apiVersion: v1
kind: Service
metadata:
  name: hdtd
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a shard that is not ready still needs workers and scrapes
  selector: {app.kubernetes.io/name: hdtd, app.kubernetes.io/component: shard}
  ports:
    - {name: http, port: 9556}
    - {name: publish, port: 5556}
    - {name: workers, port: 5557}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hdtd
spec:
  replicas: 2 # change it here: after `kubectl scale`, the pods would still divide by the old number
  serviceName: hdtd
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: hdtd, app.kubernetes.io/component: shard}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hdtd, app.kubernetes.io/component: shard}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch # or each start would open private files to the group
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: hdtd
          image: hdtd
          args: [run, /etc/hdtd/hdtd.toml, --shard, $(POD_NAME)/REPLICAS]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: http, containerPort: 9556}
            - {name: publish, containerPort: 5556}
            - {name: workers, containerPort: 5557}
          # For about ten cameras at 1080p. A CPU limit would stall them all at once.
          resources:
            requests: {cpu: "3", memory: 2Gi}
            limits: {memory: 2Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/hdtd, readOnly: true}
            - {name: secrets, mountPath: /run/hdtd, readOnly: true}
            - {name: lists, mountPath: /run/lists, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: hdtd-config}}
        - {name: secrets, secret: {secretName: hdtd-shard, defaultMode: 0440}}
        - {name: lists, secret: {secretName: hdtd-lists, defaultMode: 0440}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
