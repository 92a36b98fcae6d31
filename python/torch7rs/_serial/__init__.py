"""Saved objects: their Python forms, their classes, and how they are loaded, saved, copied, pickled and shown."""
