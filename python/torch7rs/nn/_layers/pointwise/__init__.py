"""Layers whose output has the shape of their input."""
