"""Put a setup under load."""
