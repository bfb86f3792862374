"""From the turns of a period of load to its figures, and to what limited it."""
