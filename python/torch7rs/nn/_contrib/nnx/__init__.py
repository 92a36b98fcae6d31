"""Clément Farabet's nnx, which the earliest published models use."""
