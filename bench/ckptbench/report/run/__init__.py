"""The result of `run`, and its page."""
