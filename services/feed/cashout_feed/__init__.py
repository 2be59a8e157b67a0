"""The feed service: it turns a provider's prices into market updates and heartbeats."""
