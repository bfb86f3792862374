"""The built-in workloads. Each is one plain file, which loads as a user's own does."""
