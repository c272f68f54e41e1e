apiVersion: apps/v1
kind: DaemonSet
{{ include "gputally.metadata" (list . dict) }}
spec:
  selector:
    matchLabels:
      {{- include "gputally.selector" . | nindent 6 }}
  {{- $strategy := .Values.updateStrategy | default dict }}
  updateStrategy: {{ eq (get $strategy "type") "OnDelete" | ternary (pick $strategy "type") $strategy | toJson }}
  minReadySeconds: {{ .Values.minReadySeconds | int }}
  template:
    metadata:
      labels:
        {{- include "gputally.labels" (list . .Values.podLabels) | nindent 8 }}
      annotations:
        # gputally reads its configuration only at its start.
        checksum/config: {{ include "gputally.config" . | sha256sum | quote }}
        {{- if .Values.gpuOperator.nri }}
        nvidia.cdi.k8s.io/container.gputally: management.nvidia.com/gpu=all
        {{- end }}
        {{- $default := dict "kubectl.kubernetes.io/default-container" "gputally" }}
        {{- merge dict (.Values.podAnnotations | default dict) $default | toYaml | nindent 8 }}
    spec:
      # The driver names processes by their pids on the host.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      {{- if and .Values.runtimeClassName (not (or .Values.gpuOperator.nri .Values.gpuOperator.dra)) }}
      runtimeClassName: {{ quote .Values.runtimeClassName }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- if .Values.gpuOperator.dra }}
      resourceClaims:
        - {name: gpus, resourceClaimTemplateName: {{ include "gputally.name" . | quote }} }
      {{- end }}
      nodeSelector: {{ include "gputally.nodeSelector" . }}
      affinity: {{ include "gputally.affinity" . }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext: {{ .Values.podSecurityContext | default dict | toJson }}
      {{- with include "gputally.initContainers" . | trim }}
      initContainers:
        {{- nindent 8 . }}
      {{- end }}
      containers:
        {{- include "gputally.daemon" . | nindent 8 }}
        {{- if .Values.kubelet.enabled }}
        {{- include "gputally.kubeletSidecar" . | nindent 8 }}
        {{- end }}
        {{- if .Values.host.kernelLog }}
        {{- include "gputally.kernelLogSidecar" . | nindent 8 }}
        {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "gputally.name" . }}
        - name: run
          emptyDir: {}
        {{- if .Values.kubelet.enabled }}
        - name: job-map
          emptyDir: {medium: Memory, sizeLimit: 8Mi}
        # With a wrong path the daemon still starts, and reports its job map as down.
        - name: pod-resources
          hostPath: {path: {{ quote .Values.kubelet.podResourcesDirectory }}, type: DirectoryOrCreate}
        {{- end }}
        {{- if and .Values.gpuOperator.enabled (not .Values.gpuOperator.dra) }}
        - name: validations
          hostPath: {path: /run/nvidia/validations, type: DirectoryOrCreate}
        {{- end }}
        {{- with .Values.host.stateDirectory }}
        - name: state
          hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}
        {{- end }}
        {{- if .Values.host.kernelLog }}
        - name: kmsg
          emptyDir: {}
        {{- end }}
        {{- with .Values.webConfigSecret }}
        - name: web
          secret:
            secretName: {{ quote . }}
            defaultMode: 0440
        {{- end }}
        {{- with include "gputally.tokenSecret" . }}
        # Only the daemon mounts it, and must read it under any uid, with or without an fsGroup.
        - name: token
          secret:
            secretName: {{ quote . }}
            items: [{key: token, path: token}]
            defaultMode: 0444
        {{- end }}
        {{- if .Values.host.containerLogs }}
        - name: container-logs
          hostPath: {path: /var/log/containers, type: Directory}
        {{- end }}
        {{- if .Values.host.passwd }}
        - name: passwd
          hostPath: {path: /etc/passwd, type: File}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
