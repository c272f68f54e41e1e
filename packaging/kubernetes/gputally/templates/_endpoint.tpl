{{/* The endpoint of a PodMonitor or a ServiceMonitor, from a list of the root context and its values. */}}
{{- define "gputally.endpoint" -}}
{{- $monitor := last . -}}
{{- $endpoint := deepCopy ($monitor.endpoint | default dict) -}}
{{- /* The operator refuses an endpoint with two of these. */ -}}
{{- $credentials := pick $endpoint "authorization" "basicAuth" "bearerTokenFile" "bearerTokenSecret" "oauth2" -}}
{{- $secret := include "gputally.tokenSecret" (first .) -}}
{{- if and $secret (not (values $credentials | compact)) -}}
  {{- $_ := set $endpoint "authorization" (dict "type" "Bearer" "credentials" (dict "name" $secret "key" "token")) -}}
{{- end -}}
- port: metrics
  interval: {{ $monitor.interval | quote }}
  {{- with omit $endpoint "relabelings" "metricRelabelings" }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  relabelings:
    # The operator gives these the exporter's own pod. honorLabels would not do: it leaves them on
    # every series that has no owner, and on every owner that is no pod.
    - action: labeldrop
      regex: namespace|pod|container
    # A node keeps its series when its pod is replaced.
    - action: replace
      sourceLabels: [__meta_kubernetes_pod_node_name]
      targetLabel: instance
    - action: replace
      replacement: gputally
      targetLabel: job
    {{- with $endpoint.relabelings }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  metricRelabelings:
    # For compat.dcgm. Queries for dcgm-exporter name the GPU's pod as exported_pod, or as pod where
    # it was scraped with honorLabels. Its series get both.
    {{- range list "namespace" "pod" "container" }}
    - action: replace
      sourceLabels: [__name__, {{ . }}]
      regex: DCGM_[^;]*;(.+)
      targetLabel: exported_{{ . }}
    {{- end }}
    {{- with $endpoint.metricRelabelings }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}
