"""From a store's rows to its totals, causes and what-ifs."""
