"""Take the place of model providers, each in its own format."""
