"""`torch7rs predict`."""
