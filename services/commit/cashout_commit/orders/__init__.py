"""The search for standing orders that a price has met."""
