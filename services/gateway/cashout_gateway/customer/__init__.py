"""What a customer uses: the routes for one account's bets, and the WebSocket stream."""
