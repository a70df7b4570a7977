{{- if not (include "salar.clustered" .) }}
{{- $replicas := kindIs "invalid" .Values.replicas | ternary 1 .Values.replicas | int }}
{{- if gt $replicas 1 }}
{{- fail "without an engine each replica would hold a different part of the data: set engine.url, or keep one replica" }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "salar.name" . }}
  labels: {{- include "salar.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "salar.name" . }}
  replicas: {{ $replicas }}
  # With the default policy, a pod that a bad configuration keeps unready is never replaced.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "salar.selector" . | nindent 6 }}
  template: {{- include "salar.pod" . | nindent 4 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.persistence.size }}}
{{- end }}
