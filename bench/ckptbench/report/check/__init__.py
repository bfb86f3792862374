"""The result of `check`, and its page."""
