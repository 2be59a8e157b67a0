"""The staff's routes. Each needs a scope in the token."""
