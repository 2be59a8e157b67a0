"""All access to Kafka. It overrides each default of the client that could lose a record."""
