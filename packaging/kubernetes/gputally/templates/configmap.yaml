apiVersion: v1
kind: ConfigMap
{{ include "gputally.metadata" (list . dict) }}
data:
  gputally.yaml: |
    {{- include "gputally.config" . | nindent 4 }}
