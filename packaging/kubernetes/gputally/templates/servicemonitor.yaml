{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "gputally.metadata" (list . .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "gputally.selector" . | nindent 6 }}
  endpoints:
    {{- include "gputally.endpoint" (list . .Values.serviceMonitor) | nindent 4 }}
{{- end }}
