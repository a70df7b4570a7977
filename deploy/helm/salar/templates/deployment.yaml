{{- if include "salar.clustered" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "salar.name" . }}
  labels: {{- include "salar.labels" . | nindent 4 }}
spec:
  replicas: {{ kindIs "invalid" .Values.replicas | ternary 3 .Values.replicas | int }}
  # A node hands its buckets over as it stops, so its successor starts first.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "salar.selector" . | nindent 6 }}
  template: {{- include "salar.pod" . | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "salar.name" . }}
  labels: {{- include "salar.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "salar.selector" . | nindent 6 }}
{{- end }}
