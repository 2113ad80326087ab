apiVersion: v1
kind: Namespace
metadata:
  name: hdtd
  labels:
    pod-security.kubernetes.io/enforce: restricted
