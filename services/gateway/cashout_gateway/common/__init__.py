"""What the customers' routes and the staff's routes both need."""
