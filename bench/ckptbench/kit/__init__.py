"""The public names that a scenario answers with. They run in the worker, on its stand-ins."""
