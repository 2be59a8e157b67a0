"""The queries behind the staff's routes, and the responses that are built from their rows."""
