"""All access to Kafka. The client defaults that can lose a record are overridden here."""
