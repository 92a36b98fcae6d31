"""Layers over sequences, images and volumes."""
