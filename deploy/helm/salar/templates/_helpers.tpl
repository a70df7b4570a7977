{{/* The name leaves room for the suffixes that Kubernetes adds to a StatefulSet's. */}}
{{- define "salar.name" -}}
{{ contains "salar" .Release.Name | ternary .Release.Name (print .Release.Name "-salar") | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "salar.selector" -}}
app.kubernetes.io/name: salar
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "salar.labels" -}}
{{ include "salar.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Empty unless the pods are nodes on an engine. */}}
{{- define "salar.clustered" -}}
{{ or .Values.engine.url .Values.engine.existingSecret }}
{{- end }}

{{/* The generated tokens by name, as YAML. They are drawn once, since several templates need them. */}}
{{- define "salar.tokens" -}}
{{- if not (hasKey .Values "drawnTokens") }}
  {{- $kept := lookup "v1" "Secret" .Release.Namespace (print (include "salar.name" .) "-tokens") | dig "data" dict }}
  {{- $tokens := dict }}
  {{- range $name, $_ := .Values.generatedTokens }}
    {{- $_ := get $kept $name | b64dec | default (print "salar_" (randAlphaNum 26)) | set $tokens $name }}
  {{- end }}
  {{- $_ := set .Values "drawnTokens" $tokens }}
{{- end }}
{{- toYaml .Values.drawnTokens }}
{{- end }}

{{/* The files of /etc/salar by name, as YAML. */}}
{{- define "salar.files" -}}
{{- $config := deepCopy .Values.config }}
{{- $tokens := $config.tokens | default list }}
{{- range $name, $secret := include "salar.tokens" . | fromYaml }}
  {{- $tokens = merge (dict "name" $name "sha256" (sha256sum $secret)) (get $.Values.generatedTokens $name) | append $tokens }}
{{- end }}
{{- if not (or $tokens $config.no_auth) }}
  {{- fail "Salar needs a token: keep generatedTokens, or add an entry from `salar token` to config.tokens" }}
{{- end }}
{{- $_ := set $config "tokens" $tokens }}
{{- if .Values.tls.existingSecret }}
  {{- $config = merge $config (dict "tls_server_config" (dict "cert_file" "/etc/salar-tls/tls.crt" "key_file" "/etc/salar-tls/tls.key")) }}
{{- end }}
{{- merge (dict "salar.yaml" (toYaml $config)) .Values.files | toYaml }}
{{- end }}

{{- define "salar.scheme" -}}
{{ if or .Values.tls.existingSecret .Values.config.tls_server_config }}https{{ else }}http{{ end }}
{{- end }}
