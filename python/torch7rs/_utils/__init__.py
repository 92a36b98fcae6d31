"""Torch7's utility classes: `Timer`, `Tester` and `CmdLine`."""
