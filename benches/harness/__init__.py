"""What runs a benchmark: inputs, rows, one process for each library, checks and reports."""
