"""Compares a file of the platform's open bets with the store."""
