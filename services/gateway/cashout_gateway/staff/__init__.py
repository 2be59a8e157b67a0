"""What traders, support and finance use."""
