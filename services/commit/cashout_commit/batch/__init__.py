"""The transaction: it locks some bets, loads them, runs the rules, and writes the outcome."""
