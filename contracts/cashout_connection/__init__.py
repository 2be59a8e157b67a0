"""How to connect to Kafka and to HTTP servers. The services and the clients share this."""
