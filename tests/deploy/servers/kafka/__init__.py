"""Kafka as teams run it: with ACLs, OAuth, a private authority, and a broker that is down."""
