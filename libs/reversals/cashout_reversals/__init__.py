"""Finds the cashouts of a market or a group, and what reversing them would move."""
