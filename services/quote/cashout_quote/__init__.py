"""The quote service: takes in markets, prices bets and signs offers."""
