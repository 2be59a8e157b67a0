"""`cashout reverse`: reverses the cashouts of a market or a group."""
