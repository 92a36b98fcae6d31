"""`torch7rs inspect`."""
