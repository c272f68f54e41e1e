{{/* In its DRA mode the operator sets other labels, and this one on every GPU node. */}}
{{- define "gputally.deployLabel" -}}
{{- .Values.gpuOperator.dra | default false | ternary "nvidia.com/gpu.deploy.dra-validator" .Values.gpuOperator.deployLabel -}}
{{- end -}}

{{- define "gputally.nodeSelector" -}}
{{- $selector := deepCopy (.Values.nodeSelector | default dict) -}}
{{- if .Values.gpuOperator.enabled -}}
  {{- $_ := set $selector (include "gputally.deployLabel" .) "true" -}}
{{- end -}}
{{- toJson $selector -}}
{{- end -}}

{{/*
The user's affinity, without the nodes that the GPU Operator has paused. NotIn also matches a node
that lacks the label. Terms are alternatives, so each of them gets the condition.
*/}}
{{- define "gputally.affinity" -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) -}}
{{- if .Values.gpuOperator.leaveWhilePaused -}}
  {{- $paused := list "paused-for-driver-upgrade" "paused-for-mig-change" -}}
  {{- $unpaused := list -}}
  {{- range list "client" "dcgm-exporter" -}}
    {{- $unpaused = append $unpaused (dict "key" (print "nvidia.com/gpu.deploy." .) "operator" "NotIn" "values" $paused) -}}
  {{- end -}}
  {{- $node := $affinity.nodeAffinity | default dict -}}
  {{- $required := $node.requiredDuringSchedulingIgnoredDuringExecution | default dict -}}
  {{- $terms := $required.nodeSelectorTerms | default (list dict) -}}
  {{- range $terms -}}
    {{- $_ := set . "matchExpressions" (concat (.matchExpressions | default list) $unpaused) -}}
  {{- end -}}
  {{- $_ := set $node "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) -}}
  {{- $_ := set $affinity "nodeAffinity" $node -}}
{{- end -}}
{{- toJson $affinity -}}
{{- end -}}
