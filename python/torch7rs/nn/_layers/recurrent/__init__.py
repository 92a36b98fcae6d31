"""The one implementation of every package's LSTMs, GRUs and plain recurrent layers."""
