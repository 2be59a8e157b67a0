"""What `cashout recover` runs: restoring the store from Kafka, or Kafka from the store."""
