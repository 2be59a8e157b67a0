"""The gateway serves the HTTP API, the WebSocket stream and the web pages. It writes no table."""
