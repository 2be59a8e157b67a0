apiVersion: v2
name: cashout
description: Cashout's services and its migration, for an existing Kafka and PostgreSQL
version: 0.2.0
appVersion: "0.2.0"
# The gateway's preStop hook uses the sleep action.
kubeVersion: ">=1.30.0-0"
