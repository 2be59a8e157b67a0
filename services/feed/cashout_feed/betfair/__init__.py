"""Betfair's Exchange Stream."""
