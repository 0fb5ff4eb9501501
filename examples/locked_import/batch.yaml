apiVersion: towline.dev/v1alpha1
kind: Batch
metadata:
  name: payments-42
spec:
  queue: imports
  jobs:
    - job: import_payments
      args: {import_id: 42}
      range: {first: 1, last: 10000, size: 50}
