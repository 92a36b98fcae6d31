"""`torch7rs convert`."""
