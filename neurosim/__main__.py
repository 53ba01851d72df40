"""`python -m neurosim` is the `neurosim` program."""

from neurosim.cli.app import main

if __name__ == "__main__":
    raise SystemExit(main())
