apiVersion: towline.dev/v1alpha1
kind: Chain
metadata:
  name: invoice-9
spec:
  queue: billing
  steps:
    - {job: charge, args: {invoice: 9}}
    - {job: render_pdf, args: {invoice: 9}}
    - {job: email_receipt, args: {invoice: 9}}
  catch:
    - {job: alert, args: {invoice: 9}}
