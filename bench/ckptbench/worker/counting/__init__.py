"""The rows of a store that the host cannot read, from what its saver serializes and keeps."""
