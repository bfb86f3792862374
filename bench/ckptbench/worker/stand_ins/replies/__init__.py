"""What a model replies, in no provider's format."""
