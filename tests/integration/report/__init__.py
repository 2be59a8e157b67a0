"""The finance report, by the command and by the route."""
