"""What the wallet and the webhooks share."""
