{{/* Short enough for a StatefulSet's name once a component is added. */}}
{{- define "towline.name" -}}
{{- $name := contains "towline" .Release.Name | ternary .Release.Name (printf "%s-towline" .Release.Name) -}}
{{- $name | trunc 43 | trimSuffix "-" -}}
{{- end }}

{{- define "towline.operator" -}}
{{ include "towline.name" . }}-operator
{{- end }}

{{- define "towline.valkey" -}}
{{ include "towline.name" . }}-valkey
{{- end }}

{{/* These two take (list $ COMPONENT). */}}
{{- define "towline.selector" -}}
app.kubernetes.io/name: towline
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "towline.labels" -}}
{{ include "towline.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "towline.valkeyPassword" -}}
secretKeyRef:
  name: {{ .Values.valkey.existingSecret | default (include "towline.valkey" .) }}
  key: password
{{- end }}

{{/* With the next, what the `restricted` Pod Security level asks for. It takes a user id. */}}
{{- define "towline.podSecurity" -}}
runAsNonRoot: true
runAsUser: {{ . }}
runAsGroup: {{ . }}
fsGroup: {{ . }}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "towline.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}
