apiVersion: towline.dev/v1alpha1
kind: Queue
metadata:
  name: reports
spec:
  app: reports:jobs
  template:
    spec:
      containers:
        - {name: worker, image: "reports:dev"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports-api
spec:
  selector:
    matchLabels: {app: reports-api}
  template:
    metadata:
      labels: {app: reports-api}
    spec:
      containers:
        - name: api
          image: reports:dev
          command: [uvicorn, "reports:api", --host, 0.0.0.0]
          envFrom:
            - secretRef: {name: towline-redis}
          readinessProbe:
            tcpSocket: {port: 8000}
            periodSeconds: 2
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
