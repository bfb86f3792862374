"""Functions from rows to rows. Nothing here reads, writes or runs anything."""
