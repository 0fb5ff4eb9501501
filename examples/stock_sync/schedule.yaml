apiVersion: towline.dev/v1alpha1
kind: Schedule
metadata:
  name: stock-sync
spec:
  queue: stock
  cron: "30 2 * * *"
  timeZone: Europe/Berlin
  run: {job: sync_stock}
