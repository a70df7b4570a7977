# The configuration may hold an Alertmanager's credentials.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "salar.name" . }}-config
  labels: {{- include "salar.labels" . | nindent 4 }}
data:
  {{- range $name, $text := include "salar.files" . | fromYaml }}
  {{ quote $name }}: {{ b64enc $text | quote }}
  {{- end }}
{{- if .Values.generatedTokens }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "salar.name" . }}-tokens
  labels: {{- include "salar.labels" . | nindent 4 }}
data:
  {{- range $name, $secret := include "salar.tokens" . | fromYaml }}
  {{ quote $name }}: {{ b64enc $secret | quote }}
  {{- end }}
{{- end }}
