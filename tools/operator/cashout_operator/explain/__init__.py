"""Prints the history of a bet, for a person to read."""
