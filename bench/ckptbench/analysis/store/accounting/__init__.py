"""One accounting of stored bytes, for `run`, `size` and `inspect`, and the causes that it shows."""
