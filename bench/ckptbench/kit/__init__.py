"""What scenarios are made of. It runs in the worker, under the same import rules."""
