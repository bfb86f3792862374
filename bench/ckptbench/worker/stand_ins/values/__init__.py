"""Seeded values for schemas, and what a field's name and the app's code say of them."""
