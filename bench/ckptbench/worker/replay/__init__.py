"""Play back what really happened, to any length."""
