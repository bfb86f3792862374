"""The queries of a cleanup, for the backends with SQL.

A cleanup must decide in the database, at the time that it runs. `inspect` forecasts by the same
rules in Python, in `analysis.store.needs`, and a rehearsal holds each to the other.
"""
