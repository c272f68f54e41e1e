{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "gputally.metadata" (list . .Values.podMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "gputally.selector" . | nindent 6 }}
  podMetricsEndpoints:
    {{- include "gputally.endpoint" (list . .Values.podMonitor) | nindent 4 }}
{{- end }}
