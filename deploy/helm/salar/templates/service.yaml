apiVersion: v1
kind: Service
metadata:
  name: {{ include "salar.name" . }}
  labels: {{- include "salar.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "salar.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9470, targetPort: http}
    - {name: grpc, port: 9471, targetPort: grpc}
