"""The result of `compare`, and its page."""
