"""Noticing that the store has lost changes, and keeping what is needed to put them back."""
