"""Tests that fault servers, and so share a Kafka and a PostgreSQL of their own."""
