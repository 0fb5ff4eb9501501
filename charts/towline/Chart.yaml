apiVersion: v2
name: towline
description: "Job queues on Kubernetes: the Towline operator, its resource definitions and a Valkey."
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [queue, jobs, batch, operator, redis, valkey]
