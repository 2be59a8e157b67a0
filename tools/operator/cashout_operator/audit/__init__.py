"""Checks every invariant of the store."""
