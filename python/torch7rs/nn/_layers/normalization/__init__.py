"""Layers that normalise by batch or by neighbourhood."""
