{{- if .Values.rules.enabled }}
{{- $names := list "rules/alerts.yml" "rules/recording.yml" }}
{{- if .Values.rules.cost }}
{{- $names = append $names "rules/kubernetes.yml" }}
{{- end }}
{{- /* As kube-state-metrics spells it: example.com/costCenter is label_example_com_cost_center. */}}
{{- $team := regexReplaceAll "[^A-Za-z0-9]" .Values.rules.teamLabel "_" }}
{{- $team = regexReplaceAll "([a-z0-9])([A-Z])" $team "${1}_${2}" | lower }}
{{- $groups := list }}
{{- range $names }}
{{- $file := $.Files.Get . | replace "label_team" (print "label_" $team) | fromYaml }}
{{- $groups = concat $groups (required (printf "%s is missing or damaged" .) $file.groups) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "gputally.metadata" (list . .Values.rules.labels) }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
