# Fill secrets/ as docs/deployment.md shows, and then: kubectl apply --kustomize .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hdtd

resources: [namespace.yaml, shards.yaml, workers.yaml]

images:
  - {name: hdtd, newName: registry.example/hdtd, newTag: 0.1.0}

# Generated names end in a hash of the content, so a change restarts the pods, one at a time.
configMapGenerator:
  - name: hdtd-config
    files: [hdtd.toml]

secretGenerator:
  - name: hdtd-shard
    files:
      - secrets/camera-password
      - secrets/http-token
      - secrets/daemon.key_secret
      - secrets/viewer.key
      - secrets/worker.key
  - name: hdtd-worker
    files: [secrets/worker.key_secret, secrets/daemon.key]
  # With no hash, since a daemon reads a changed list by itself.
  - name: hdtd-lists
    files: [staff.csv]
    options: {disableNameSuffixHash: true}

# Each pod is told how many shards there are, so that `replicas` is the one number to change.
replacements:
  - source: {kind: StatefulSet, name: hdtd, fieldPath: spec.replicas}
    targets:
      - select: {kind: StatefulSet, name: hdtd}
        fieldPaths: ["spec.template.spec.containers.[name=hdtd].args.3"]
        options: {delimiter: /, index: 1}
