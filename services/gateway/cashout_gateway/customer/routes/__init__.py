"""The customers' routes. Each acts for the account that the token names."""
