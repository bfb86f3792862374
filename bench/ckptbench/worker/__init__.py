"""The code that runs inside the interpreter being measured.

It imports only the standard library, LangGraph, the savers and what they depend on.
"""
