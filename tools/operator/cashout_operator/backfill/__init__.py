"""Loads a file of bets through the bulk topic."""
