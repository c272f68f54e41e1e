{{/* What the containers beside the daemon share. They need no GPU. `env` is last, to be added to. */}}
{{- define "gputally.helper" -}}
{{ include "gputally.image" . }}
resources: {{ .Values.helperResources | default dict | toJson }}
env:
  - {name: NVIDIA_VISIBLE_DEVICES, value: void}
{{- end -}}

{{- define "gputally.initContainers" -}}
{{- if and .Values.gpuOperator.enabled (not .Values.gpuOperator.dra) }}
# A container that starts before the toolkit is ready may get no driver, for all of its life.
- name: wait-for-toolkit
  {{- include "gputally.helper" . | nindent 2 }}
  command:
    - sh
    - -c
    - until test -f /validations/toolkit-ready; do echo "waiting for the GPU Operator's toolkit"; sleep 5; done
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
  volumeMounts:
    - {name: validations, mountPath: /validations, readOnly: true}
{{- end }}
{{- if .Values.host.stateDirectory }}
{{- $context := merge dict (.Values.securityContext | default dict) (.Values.podSecurityContext | default dict) }}
# The kubelet makes a host path for root, and fsGroup does not apply to it.
- name: own-state
  {{- include "gputally.helper" . | nindent 2 }}
  command: [chown, "{{ dig "runAsUser" 19835 $context | int }}:{{ dig "runAsGroup" 19835 $context | int }}", /var/lib/gputally]
  securityContext:
    runAsNonRoot: false
    runAsUser: 0
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL], add: [CHOWN]}
  volumeMounts:
    - {name: state, mountPath: /var/lib/gputally}
{{- end }}
{{- if .Values.host.kernelLog }}
- name: make-fifo
  {{- include "gputally.helper" . | nindent 2 }}
  command: [sh, -c, "test -p /run/kmsg/fifo || mkfifo -m 600 /run/kmsg/fifo"]
  securityContext: {{ .Values.securityContext | default dict | toJson }}
  volumeMounts:
    - {name: kmsg, mountPath: /run/kmsg}
{{- end }}
{{- end -}}

{{- define "gputally.kubeletSidecar" -}}
- name: kubelet
  {{- include "gputally.helper" . | nindent 2 }}
    - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
  command:
    - gputally-kubelet
    - --job-map-dir=/run/gputally-kubelet/job-map
    - --own-pod=$(POD_NAMESPACE)/$(POD_NAME)
    - --interval={{ .Values.kubelet.interval }}
    - --valid-for={{ .Values.kubelet.validFor }}
    - --admin-namespaces
    - {{ join "," .Values.kubelet.adminNamespaces | quote }}
  securityContext: {{ .Values.kubelet.securityContext | default dict | toJson }}
  volumeMounts:
    # The folder, since the kubelet makes the socket anew at each start.
    - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
    - {name: job-map, mountPath: /run/gputally-kubelet}
{{- end -}}

{{- define "gputally.kernelLogSidecar" -}}
# Only a privileged container may open a host's device. cat ends when gputally restarts or the
# kernel's buffer overruns; the next one starts again from the oldest record.
- name: kernel-log
  {{- include "gputally.helper" . | nindent 2 }}
  command: [sh, -c, "while :; do cat /dev/kmsg >/run/kmsg/fifo; sleep 1; done"]
  securityContext:
    runAsNonRoot: false
    runAsUser: 0
    privileged: true
    readOnlyRootFilesystem: true
  # Read-only still lets a FIFO be written. gputally cannot swap it for a link either.
  volumeMounts:
    - {name: kmsg, mountPath: /run/kmsg, readOnly: true}
{{- end -}}
