"""The result of `inspect`, and its page."""
