{{- if .Values.gpuOperator.dra }}
# Admin access reserves nothing, so every GPU stays schedulable.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
{{ include "gputally.metadata" (list . dict) }}
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly: {deviceClassName: gpu.nvidia.com, allocationMode: All, adminAccess: true}
{{- end }}
