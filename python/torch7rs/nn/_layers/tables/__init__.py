"""Layers that take or give tables of tensors."""
