apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "salar.name" . }}
  labels: {{- include "salar.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.serviceAccount.annotations | nindent 4 }}
