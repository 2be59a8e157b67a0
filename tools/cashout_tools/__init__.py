"""The `cashout` command, the local stack, the demo and feed adapters."""
