"""The relay, which publishes the outbox to Kafka."""
