"""The result of `bisect`, and its page."""
