"""Sends each event to the sportsbook as a signed webhook."""
