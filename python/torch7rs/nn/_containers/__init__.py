"""Modules that route values through other modules."""
