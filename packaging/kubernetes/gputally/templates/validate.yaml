{{- /*
Refuses values that contradict each other, which the schema cannot say clearly. It makes no object.
Helm renders the templates in reverse order of their names, so this one comes first.
*/ -}}
{{- if not (and .Values.kubelet .Values.token) -}}
  {{- fail "the chart's defaults are missing; upgrade with --reset-then-reuse-values, not --reuse-values" -}}
{{- end -}}
{{- $config := include "gputally.flatten" .Values.config | fromJson -}}
{{- if and .Values.kubelet.enabled (get $config "owners.job_map_dir") -}}
  {{- fail "the sidecar writes the job map; remove owners.job_map_dir from config, or set kubelet.enabled=false" -}}
{{- end -}}
{{- if and .Values.token.enabled (get $config "web.token_file") -}}
  {{- fail "the chart mounts the token; remove web.token_file from config, or set token.enabled=false" -}}
{{- end -}}
{{- if and .Values.gpuOperator.nri (not .Values.gpuOperator.enabled) -}}
  {{- fail "gpuOperator.nri needs gpuOperator.enabled" -}}
{{- end -}}
{{- if and .Values.gpuOperator.dra (or .Values.gpuOperator.nri (not .Values.gpuOperator.enabled)) -}}
  {{- fail "gpuOperator.dra needs gpuOperator.enabled, and excludes gpuOperator.nri" -}}
{{- end -}}
{{- if and .Values.podMonitor.enabled .Values.serviceMonitor.enabled -}}
  {{- fail "podMonitor and serviceMonitor would scrape each node twice; enable only one" -}}
{{- end -}}
