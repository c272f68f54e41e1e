{{- define "gputally.name" -}}
{{- $name := contains "gputally" .Release.Name | ternary .Release.Name (printf "%s-gputally" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "gputally.selector" -}}
app.kubernetes.io/name: gputally
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Labels, from a list of the root context and more labels. Those of the selector always stay. */}}
{{- define "gputally.labels" -}}
{{- $root := first . -}}
{{- $selector := include "gputally.selector" $root | fromYaml -}}
{{- merge $selector (last . | default dict) ($root.Values.commonLabels | default dict) | toYaml -}}
{{- end -}}

{{/* An object's metadata, from a list of the root context and more labels. */}}
{{- define "gputally.metadata" -}}
{{- $root := first . -}}
{{- $own := dict "app.kubernetes.io/version" $root.Chart.AppVersion "app.kubernetes.io/managed-by" $root.Release.Service -}}
metadata:
  name: {{ include "gputally.name" $root }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "gputally.labels" (list $root (merge $own (last . | default dict))) | nindent 4 }}
{{- end -}}

{{/* A map with its nested keys joined by dots, since `config` may spell a key either way. */}}
{{- define "gputally.flatten" -}}
{{- $flat := dict -}}
{{- range $key, $value := . -}}
  {{- if kindIs "map" $value -}}
    {{- range $rest, $leaf := include "gputally.flatten" $value | fromJson -}}
      {{- $_ := set $flat (printf "%s.%s" $key $rest) $leaf -}}
    {{- end -}}
  {{- else -}}
    {{- $_ := set $flat $key $value -}}
  {{- end -}}
{{- end -}}
{{- toJson $flat -}}
{{- end -}}

{{/*
The content of gputally.yaml. Loopback is not trusted unless asked for: a service mesh's proxy may
pass on any pod's request from there, with no header that says so.
*/}}
{{- define "gputally.config" -}}
{{- $config := deepCopy (.Values.config | default dict) -}}
{{- if not (hasKey (include "gputally.flatten" $config | fromJson) "web.trusted") -}}
  {{- $_ := set $config "web.trusted" list -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}

{{/* The name of the Secret that has the token; empty if there is none. */}}
{{- define "gputally.tokenSecret" -}}
{{- if .Values.token.enabled -}}
{{- .Values.token.existingSecret | default (print (include "gputally.name" .) "-token") -}}
{{- end -}}
{{- end -}}

{{- define "gputally.image" -}}
{{- $image := .Values.image -}}
{{- $repository := required "set image.repository to where you pushed the image" $image.repository -}}
{{- if $image.digest -}}
image: "{{ $repository }}@{{ $image.digest }}"
{{- else -}}
image: "{{ $repository }}:{{ $image.tag | default .Chart.AppVersion }}"
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end -}}
