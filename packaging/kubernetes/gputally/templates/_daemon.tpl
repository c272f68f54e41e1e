{{/*
A probe, from a list of the root context and a path. Passwords, client certificates and web.allow
guard those paths too and would shut the kubelet out, so then it asks on the control socket.
*/}}
{{- define "gputally.probe" -}}
{{- $values := (first .).Values -}}
{{- $config := include "gputally.flatten" $values.config | fromJson -}}
{{- if or $values.webConfigSecret (get $config "web.allow") (get $config "web.config.file") -}}
exec:
  command: [gputally, status]
{{- else -}}
httpGet:
  path: {{ last . }}
  port: metrics
{{- end }}
timeoutSeconds: 10
{{- end -}}

{{- define "gputally.env" -}}
{{- /* The runtime acts on NVIDIA_*, unseen by the device plugin and so by the scheduler. */ -}}
{{- $own := list
  (dict "name" "NODE_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "spec.nodeName")))
  (dict "name" "NVIDIA_VISIBLE_DEVICES" "value" "all")
  (dict "name" "NVIDIA_DRIVER_CAPABILITIES" "value" "utility,compute") -}}
{{- if and .Values.mig.enabled (not .Values.gpuOperator.nri) -}}
  {{- $own = append $own (dict "name" "NVIDIA_MIG_MONITOR_DEVICES" "value" "all") -}}
{{- end -}}
{{- $extra := .Values.extraEnv | default list -}}
{{- $replaced := list -}}
{{- range $extra }}{{ $replaced = append $replaced .name }}{{ end -}}
{{- $env := list -}}
{{- range $own }}{{ if not (has .name $replaced) }}{{ $env = append $env . }}{{ end }}{{ end -}}
{{- concat $env $extra | toYaml -}}
{{- end -}}

{{- define "gputally.securityContext" -}}
{{- $context := deepCopy (.Values.securityContext | default dict) -}}
{{- if and .Values.mig.enabled (not .Values.gpuOperator.nri) -}}
  {{- $capabilities := $context.capabilities | default dict -}}
  {{- $_ := set $capabilities "add" (append ($capabilities.add | default list) "SYS_ADMIN" | uniq) -}}
  {{- $_ := set $context "capabilities" $capabilities -}}
{{- end -}}
{{- toJson $context -}}
{{- end -}}

{{- define "gputally.daemon" -}}
{{- $config := include "gputally.flatten" .Values.config | fromJson -}}
- name: gputally
  {{- include "gputally.image" . | nindent 2 }}
  args:
    - serve
    - --web.listen-address=:{{ .Values.port }}
    {{- if .Values.host.containerLogs }}
    # /var/log/pods is often closed to all but root, and adds nothing.
    - --path.pod-logs=/var/log/containers
    {{- end }}
    {{- if .Values.kubelet.enabled }}
    - --owners.job-map-dir=/run/gputally-kubelet/job-map
    {{- end }}
    {{- if .Values.webConfigSecret }}
    - --web.config.file=/etc/gputally-web/web.yml
    {{- end }}
    {{- if .Values.token.enabled }}
    - --web.token-file=/etc/gputally-token/token
    {{- end }}
    {{- if not (or .Values.host.stateDirectory (get $config "state.directory")) }}
    - --state.directory=
    {{- end }}
    {{- if .Values.host.kernelLog }}
    - --path.kmsg=/run/kmsg/fifo
    {{- else if not (get $config "path.kmsg") }}
    - --path.kmsg=
    {{- end }}
    {{- range .Values.extraArgs }}
    - {{ quote . }}
    {{- end }}
  env:
    {{- include "gputally.env" . | nindent 4 }}
  ports:
    - name: metrics
      containerPort: {{ .Values.port }}
      {{- if .Values.hostPort }}
      hostPort: {{ .Values.hostPort }}
      hostIP: {{ .Values.hostIP | default "" | quote }}
      {{- end }}
  livenessProbe:
    {{- include "gputally.probe" (list . "/-/healthy") | nindent 4 }}
    periodSeconds: 30
  readinessProbe:
    {{- include "gputally.probe" (list . "/-/ready") | nindent 4 }}
    periodSeconds: 15
  {{- $claims := ternary (dict "claims" (list (dict "name" "gpus"))) dict (.Values.gpuOperator.dra | default false) }}
  resources: {{ merge $claims (.Values.resources | default dict) | toJson }}
  securityContext: {{ include "gputally.securityContext" . }}
  volumeMounts:
    - {name: config, mountPath: /etc/gputally, readOnly: true}
    - {name: run, mountPath: /run/gputally}
    {{- if .Values.kubelet.enabled }}
    - {name: job-map, mountPath: /run/gputally-kubelet, readOnly: true}
    {{- end }}
    {{- if .Values.webConfigSecret }}
    - {name: web, mountPath: /etc/gputally-web, readOnly: true}
    {{- end }}
    {{- if .Values.token.enabled }}
    # The folder, since the kubelet never updates a subPath.
    - {name: token, mountPath: /etc/gputally-token, readOnly: true}
    {{- end }}
    {{- if .Values.host.containerLogs }}
    - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
    {{- end }}
    {{- if .Values.host.passwd }}
    - {name: passwd, mountPath: /etc/passwd, readOnly: true}
    {{- end }}
    {{- if .Values.host.stateDirectory }}
    - {name: state, mountPath: /var/lib/gputally}
    {{- end }}
    {{- if .Values.host.kernelLog }}
    - {name: kmsg, mountPath: /run/kmsg, readOnly: true}
    {{- end }}
    {{- with .Values.extraVolumeMounts }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}
