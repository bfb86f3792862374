"""Correctness checks. Each has the same name on every release."""
