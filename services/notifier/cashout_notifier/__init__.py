"""The notifier: secondary work after the commit point, which can never undo a cashout."""
