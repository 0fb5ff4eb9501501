# With no pod template, the Queue reports on workers that run elsewhere, as those of `make demo` do.
apiVersion: towline.dev/v1alpha1
kind: Queue
metadata:
  name: imports
spec:
  app: shop:app
