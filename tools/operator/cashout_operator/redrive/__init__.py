"""Retries dead letters, webhooks that were given up, and transfers that were refused."""
