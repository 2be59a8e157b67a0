"""The gateway: the HTTP and WebSocket edge, and the web page. It writes no table."""
