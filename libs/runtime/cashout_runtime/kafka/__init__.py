"""Kafka, with every default that can lose a message overridden in one place."""
