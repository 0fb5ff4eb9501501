{{- if .Values.valkey.enabled }}
{{- $valkey := list . "valkey" }}
{{- $_ := required "valkey.resources.limits.memory is empty. Set it: Valkey keeps jobs in half of it." (dig "limits" "memory" "" (.Values.valkey.resources | default dict)) }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "towline.valkey" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "towline.labels" $valkey | nindent 4 }}
spec:
  selector: {{- include "towline.selector" $valkey | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "towline.valkey" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "towline.labels" $valkey | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ include "towline.valkey" . }}
  podManagementPolicy: Parallel # Lets an upgrade replace a pod that never became ready.
  selector:
    matchLabels: {{- include "towline.selector" $valkey | nindent 6 }}
  template:
    metadata:
      # No version label, so that a new Towline does not restart Valkey.
      labels: {{- include "towline.selector" $valkey | nindent 8 }}
      {{- with .Values.valkey.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {{- include "towline.podSecurity" 999 | nindent 8 }}
      {{- include "towline.placement" (list . .Values.valkey) | indent 6 }}
      containers:
        - name: valkey
          {{- include "towline.image" (list . .Values.valkey.image) | nindent 10 }}
          workingDir: /data
          command:
            - sh
            - -c
            - | {{- .Files.Get "files/start-valkey.sh" | trim | nindent 14 }}
          env:
            - name: VALKEYCLI_AUTH
              valueFrom: {{- include "towline.valkeyPassword" . | nindent 16 }}
            - name: MEMORY_LIMIT_BYTES
              valueFrom:
                resourceFieldRef: {resource: limits.memory}
          ports:
            - {name: redis, containerPort: 6379}
          startupProbe: # It answers LOADING while it replays its log.
            exec:
              command: [valkey-cli, -e, ping]
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 600
          livenessProbe:
            exec:
              command: [valkey-cli, -e, ping]
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.valkey.resources | nindent 12 }}
          securityContext: {{- include "towline.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates: # Such a claim outlives its StatefulSet, and the next one takes it over.
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.valkey.storage.className }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.valkey.storage.size }}
{{- end }}
