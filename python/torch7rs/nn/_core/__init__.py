"""What every module shares: the protocol, values, errors, parameter storage and the walk over a model."""
