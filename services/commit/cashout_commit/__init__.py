"""The commit service: decides every change to a bet, and relays the outbox."""
