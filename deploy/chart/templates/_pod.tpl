{{- define "oracle.pod" -}}
{{- $secrets := include "oracle.secrets" . | fromYaml -}}
{{- $hasDisk := eq .Values.store "disk" -}}
{{- $labels := include "oracle.labels" . | fromYaml -}}
{{- $_ := set $labels "dedup-oracle/authority" (include "oracle.authority" .) -}}
metadata:
  labels:
    {{- merge $labels (.Values.podLabels | default dict) | toYaml | nindent 4 }}
  {{- with .Values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  # A Service named dedup-oracle would add DEDUP_ORACLE_* variables, where settings are read from.
  enableServiceLinks: false
  # The server exits within 10 s of the drain delay.
  terminationGracePeriodSeconds: {{ add .Values.drainDelaySeconds 15 }}
  securityContext:
    {{- toYaml .Values.podSecurityContext | nindent 4 }}
  containers:
    - name: oracle
      {{- $tag := .Values.image.tag | default .Chart.AppVersion }}
      image: "{{ .Values.image.repository }}:{{ ternary $tag (int64 $tag) (kindIs "string" $tag) }}"
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args:
        {{- include "oracle.args" . | nindent 8 }}
      {{- with include "oracle.env" . | trim }}
      env:
        {{- nindent 8 . }}
      {{- end }}
      ports:
        - {name: {{ include "oracle.portName" . }}, containerPort: 50051}
        - {name: admin, containerPort: 9090}
      # Probes speak no TLS, so they use the admin port. Only readiness waits for the store:
      # a restart would not make a long load shorter, nor bring Valkey back.
      startupProbe:
        grpc: {port: 9090, service: liveness}
        periodSeconds: 1
        failureThreshold: 60
      livenessProbe:
        grpc: {port: 9090, service: liveness}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        grpc: {port: 9090}
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 3
      resources:
        {{- include "oracle.resources" . | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      # The line that names a bad setting then shows in `kubectl describe`.
      terminationMessagePolicy: FallbackToLogsOnError
      {{- if or $hasDisk $secrets }}
      volumeMounts:
        {{- if $hasDisk }}
        - {name: data, mountPath: /data}
        {{- end }}
        {{- range $folder, $_ := $secrets }}
        - {name: {{ $folder }}, mountPath: /secrets/{{ $folder }}, readOnly: true}
        {{- end }}
      {{- end }}
  {{- if or $hasDisk $secrets }}
  volumes:
    {{- if $hasDisk }}
    - name: data
      persistentVolumeClaim:
        claimName: {{ .Values.disk.existingClaim | default (include "oracle.name" .) | quote }}
    {{- end }}
    {{- range $folder, $secret := $secrets }}
    - name: {{ $folder }}
      secret:
        secretName: {{ quote $secret.name }}
        items:
          {{- range $secret.keys }}
          - {key: {{ . }}, path: {{ . }}}
          {{- end }}
    {{- end }}
  {{- end }}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $field := list "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
  {{- with get $.Values $field }}
  {{- dict $field . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if and (eq .Values.store "valkey") (not .Values.topologySpreadConstraints) }}
  topologySpreadConstraints:
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "oracle.selector" $ | nindent 10 }}
    {{- end }}
  {{- end }}
{{- end }}
