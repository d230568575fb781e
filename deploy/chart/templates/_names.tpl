{{/* A StatefulSet's name may have 52 characters, since its pods' labels add a hash to it. */}}
{{- define "oracle.name" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- if gt (len $name) 52 -}}
{{- $name = printf "%s-%s" (trunc 43 $name) (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "oracle.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "oracle.labels" -}}
{{ include "oracle.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "oracle.metadata" -}}
name: {{ include "oracle.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "oracle.labels" . | nindent 2 }}
{{- end }}

{{/* Pods may serve side by side only if this is the same for all of them. */}}
{{- define "oracle.authority" -}}
{{- $valkey := printf "valkey-%s" (sha256sum .Values.valkey.prefix | trunc 8) -}}
{{- ternary $valkey "local" (eq .Values.store "valkey") -}}
{{- end }}

{{- define "oracle.replicas" -}}
{{- if kindIs "invalid" .Values.replicas -}}
{{- ternary 3 1 (eq .Values.store "valkey") -}}
{{- else -}}
{{- int .Values.replicas -}}
{{- end -}}
{{- end }}

{{/* Each release has its own Prometheus job, so that its alerts see no other release. */}}
{{- define "oracle.job" -}}
{{- printf "%s/%s" .Release.Namespace (include "oracle.name" .) -}}
{{- end }}

{{/* Istio takes a port's protocol from its name, and `grpc` means plaintext. */}}
{{- define "oracle.portName" -}}
{{ ternary "tls" "grpc" (not (empty .Values.tls.secret)) }}
{{- end }}
