{{- /*
Helm never upgrades what stands in a chart's crds/ folder, so these are templates.
They outlive the release, since deleting a definition deletes every resource of its kind.
*/}}
{{- if .Values.installCRDs }}
{{- $keep := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
---
{{ merge ($.Files.Get $path | fromYaml) $keep | toYaml }}
{{- end }}
{{- end }}
