{{- /* Whoever may view, edit or administer a namespace may do the same with its Towline resources. */}}
{{- if not .Values.watchNamespaces }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "towline.name" . }}-view
  labels:
    {{- include "towline.labels" (list . "users") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [towline.dev]
    resources: [queues, queues/scale, batches, chains, schedules]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "towline.name" . }}-edit
  labels:
    {{- include "towline.labels" (list . "users") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [towline.dev]
    resources: [queues, queues/scale, batches, chains, schedules]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
