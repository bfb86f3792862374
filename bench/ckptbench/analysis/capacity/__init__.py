"""From the turns of a spell of load to its figures, and to what limited it."""
