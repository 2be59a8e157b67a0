"""Pure pricing: no I/O, no clock, no randomness."""
