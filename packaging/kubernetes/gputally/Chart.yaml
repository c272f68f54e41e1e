apiVersion: v2
name: gputally
description: Prometheus exporter for GPU nodes, with GPU time by namespace, pod and container
type: application
version: 0.3.0
appVersion: 0.3.0
