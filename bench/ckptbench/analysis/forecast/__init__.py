"""From growth rows and a fleet to a forecast."""
