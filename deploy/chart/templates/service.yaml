{{- include "oracle.checkValues" . }}
{{- include "oracle.checkAuthority" . -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "oracle.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  # A number, since during a rollout that turns TLS on the pods name the port differently.
  ports:
    - {name: {{ include "oracle.portName" . }}, port: {{ int .Values.service.port }}, targetPort: 50051}
  # Whatever else is running, new connections reach one authority.
  selector:
    {{- include "oracle.selector" . | nindent 4 }}
    dedup-oracle/authority: {{ include "oracle.authority" . }}
    {{- if ne .Values.store "valkey" }}
    statefulset.kubernetes.io/pod-name: {{ include "oracle.name" . }}-0
    {{- end }}
