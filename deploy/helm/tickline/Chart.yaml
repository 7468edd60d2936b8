apiVersion: v2
name: tickline
description: A distributed job scheduler on MySQL and Kafka
type: application
version: 0.2.0
appVersion: 0.2.0
# For the `sleep` action of preStop.
kubeVersion: ">=1.30.0-0"
