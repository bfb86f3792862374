"""The result of `size`, and its page."""
