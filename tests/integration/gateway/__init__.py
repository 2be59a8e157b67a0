"""The gateway, as a customer's device sees it."""
