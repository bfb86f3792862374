"""The result of `capacity`, and its page."""
