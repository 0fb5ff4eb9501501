apiVersion: towline.dev/v1alpha1
kind: Queue
metadata:
  name: imports
spec:
  app: shop:app
  numWorkers: 3
  concurrency: 2
  template:
    metadata:
      labels: {app: csv-import}
    spec:
      containers:
        - name: worker
          image: csv-import:dev
          env:
            - {name: SHOP_DATABASE, value: /data/shop.db}
          volumeMounts:
            - {name: data, mountPath: /data}
      # The rest is only for SQLite: its writers share one file, and so one node.
      securityContext: {fsGroup: 65532}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: shop-data}
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: csv-import}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: shop-data
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
