{{- define "gputally.name" -}}
{{- $name := contains "gputally" .Release.Name | ternary .Release.Name (printf "%s-gputally" .Release.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "gputally.selector" -}}
app.kubernetes.io/name: gputally
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* An object's metadata, from a list of the root context and more labels. */}}
{{- define "gputally.metadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ include "gputally.name" $root }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "gputally.selector" $root | nindent 4 }}
    app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
    app.kubernetes.io/managed-by: {{ $root.Release.Service }}
    {{- with last . }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}

{{/*
A probe, from a list of the root context and a path. Passwords, client certificates and web.allow
guard those paths too and would shut the kubelet out, so then it asks on the control socket.
*/}}
{{- define "gputally.probe" -}}
{{- $values := (first .).Values -}}
{{- $web := $values.config.web | default dict -}}
{{- if or $values.webConfigSecret $web.allow $web.config -}}
exec:
  command: [gputally, status]
{{- else -}}
httpGet:
  path: {{ last . }}
  port: metrics
{{- end }}
timeoutSeconds: 10
{{- end -}}

{{- define "gputally.image" -}}
{{- $repository := required "set image.repository to where you pushed the image" .Values.image.repository -}}
image: "{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end -}}

{{/* What the containers beside the daemon share. They need no GPU. */}}
{{- define "gputally.helper" -}}
{{ include "gputally.image" . }}
env:
  - {name: NVIDIA_VISIBLE_DEVICES, value: void}
resources:
  requests: {cpu: 1m, memory: 8Mi}
  limits: {memory: 64Mi}
{{- end -}}
