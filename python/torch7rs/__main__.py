"""`python -m torch7rs`."""

from torch7rs._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
