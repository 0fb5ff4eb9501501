apiVersion: towline.dev/v1alpha1
kind: Batch
metadata:
  name: import-customers
spec:
  queue: imports
  jobs:
    - job: import_rows
      args: {path: customers.csv}
      range: {first: 1, last: 100000, size: 500} # 200 jobs, each with its own `first` and `last`
  then:
    - job: mark_complete
      args: {path: customers.csv}
