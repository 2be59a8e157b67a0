"""Sportradar's Unified Odds Feed."""
