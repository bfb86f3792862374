"""Run an app's tools, and stand in for those that give no result."""
