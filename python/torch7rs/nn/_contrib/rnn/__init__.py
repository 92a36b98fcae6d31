"""Element-Research's rnn: layers that take a step at a time, sequencers that drive them, and fused layers."""
