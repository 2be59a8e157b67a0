"""Pays each ledger entry into the sportsbook's wallet, exactly once."""
