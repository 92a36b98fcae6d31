"""Caffe's binary models as descriptions of `nn`'s layers, which Lua's `loadcaffe` and `convert` both build from."""

from torch7rs._caffe.layers import Layer, Skipped, translate

__all__ = ["Layer", "Skipped", "translate"]
