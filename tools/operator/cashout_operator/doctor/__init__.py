"""Checks whether the servers and settings give what the guarantees need."""
