"""`python -m shrinkset`."""

from shrinkset.cli.process import launch

if __name__ == "__main__":
    raise SystemExit(launch())
