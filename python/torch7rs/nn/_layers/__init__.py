"""The layers of Torch7's own `nn`."""
