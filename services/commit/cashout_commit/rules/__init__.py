"""What each command and each timer does to a bet. There is no I/O here, and no clock."""
