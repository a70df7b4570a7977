{{- $name := include "salar.name" . }}
{{- $labels := merge (include "salar.labels" . | fromYaml) .Values.monitoring.labels | toYaml }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  # The alerts expect job="salar".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "salar.selector" $ | nindent 6 }}
  endpoints:
    - port: http
      scheme: {{ include "salar.scheme" $ }}
      {{- with .tlsConfig }}
      tlsConfig: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if .credentials }}
      authorization:
        credentials: {{- toYaml .credentials | nindent 10 }}
      {{- else if hasKey ($.Values.generatedTokens | default dict) "scrape" }}
      authorization:
        credentials: {name: {{ $name }}-tokens, key: scrape}
      {{- else if not $.Values.config.no_auth }}
      {{- fail "set monitoring.serviceMonitor.credentials to the name and key of a Secret with a token that reads tenant *" }}
      {{- end }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec: {{- nindent 2 . }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  labels: {{- $labels | nindent 4 }}
    grafana_dashboard: "1"
data:
  salar.json: {{ quote . }}
{{- end }}
