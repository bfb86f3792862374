"""What `record` says of the recording that it made."""
