"""Read a user's store."""
