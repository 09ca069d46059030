"""`python -m leanbn`."""

from leanbn.cli.main import process

raise SystemExit(process())
