{{- define "salar.pod" -}}
{{- $name := include "salar.name" . }}
{{- $scheme := include "salar.scheme" . | upper -}}
metadata:
  labels: {{- include "salar.labels" . | nindent 4 }}
  annotations: {{- merge (dict "checksum/config" (include "salar.files" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 4 }}
spec:
  serviceAccountName: {{ $name }}
  automountServiceAccountToken: false
  # A Service's variables would start with SALAR_, as the flags' do.
  enableServiceLinks: false
  terminationGracePeriodSeconds: 90
  securityContext:
    runAsNonRoot: true
    runAsUser: 9470
    runAsGroup: 9470
    fsGroup: 9470
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
  {{- with get $.Values $key }}
  {{ $key }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  {{- if include "salar.clustered" . }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "salar.selector" . | nindent 10 }}
  {{- end }}
  containers:
    - name: salar
      image: {{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args: [serve, --config, /etc/salar/salar.yaml]
      env:
        - {name: SALAR_LISTEN, value: ":9470"}
        - {name: SALAR_GRPC_LISTEN, value: ":9471"}
        {{- if include "salar.clustered" . }}
        - name: SALAR_ENGINE
          {{- with .Values.engine.existingSecret }}
          valueFrom:
            secretKeyRef: {name: {{ quote . }}, key: url}
          {{- else }}
          value: {{ quote .Values.engine.url }}
          {{- end }}
        - name: POD_IP
          valueFrom:
            fieldRef: {fieldPath: status.podIP}
        # The brackets suit both IPv4 and IPv6.
        - {name: SALAR_ADVERTISE, value: "[$(POD_IP)]:9471"}
        {{- else }}
        - {name: SALAR_DATA, value: /var/lib/salar/data}
        {{- end }}
        {{- with .Values.env }}{{ toYaml . | nindent 8 }}{{ end }}
      ports:
        - {name: http, containerPort: 9470}
        - {name: grpc, containerPort: 9471}
      {{- if eq (dig "tls_server_config" "client_auth_type" "" .Values.config) "RequireAndVerifyClientCert" "RequireAnyClientCert" }}
      {{- fail "the kubelet's probes have no client certificate: use client_auth_type VerifyClientCertIfGiven" }}
      {{- end }}
      # A server is healthy, but not ready, while it replays its log.
      livenessProbe:
        httpGet: {path: /-/healthy, port: http, scheme: {{ $scheme }}}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /-/ready, port: http, scheme: {{ $scheme }}}
        periodSeconds: 5
        timeoutSeconds: 5
      resources: {{- toYaml .Values.resources | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        {{- if not (include "salar.clustered" .) }}
        - {name: data, mountPath: /var/lib/salar}
        {{- end }}
        - {name: config, mountPath: /etc/salar, readOnly: true}
        {{- if .Values.tls.existingSecret }}
        - {name: tls, mountPath: /etc/salar-tls, readOnly: true}
        {{- end }}
        {{- with .Values.volumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - name: config
      secret: {secretName: {{ $name }}-config}
    {{- with .Values.tls.existingSecret }}
    - name: tls
      secret: {secretName: {{ quote . }}}
    {{- end }}
    {{- with .Values.volumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
