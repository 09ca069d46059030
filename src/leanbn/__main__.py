"""`python -m leanbn`."""

from leanbn.cli.main import main

raise SystemExit(main())
