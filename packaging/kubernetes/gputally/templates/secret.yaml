{{- if and .Values.token.enabled (not .Values.token.existingSecret) }}
{{- $name := include "gputally.tokenSecret" . }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace $name | dig "data" "token" "" }}
{{- $object := include "gputally.metadata" (list . dict) | fromYaml }}
{{- $_ := set $object.metadata "name" $name }}
apiVersion: v1
kind: Secret
{{ toYaml $object }}
data:
  token: {{ $kept | default (randAlphaNum 40 | b64enc) | quote }}
{{- end }}
