{{- if and .Values.valkey.enabled (not .Values.valkey.existingSecret) }}
{{- $current := lookup "v1" "Secret" .Release.Namespace (include "towline.valkey" .) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "towline.valkey" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "towline.labels" (list . "valkey") | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep # It belongs with the volume, which outlives the release.
data:
  password: {{ dig "data" "password" (randAlphaNum 40 | b64enc) $current | quote }}
{{- end }}
