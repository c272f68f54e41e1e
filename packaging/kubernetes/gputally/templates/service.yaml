{{- if or .Values.service.enabled .Values.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
{{ include "gputally.metadata" (list . .Values.service.labels) }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  selector:
    {{- include "gputally.selector" . | nindent 4 }}
  internalTrafficPolicy: {{ .Values.service.internalTrafficPolicy }}
  ports:
    - {name: metrics, port: {{ .Values.port }}, targetPort: metrics}
{{- end }}
