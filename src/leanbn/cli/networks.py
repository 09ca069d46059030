"""Open the network that a command names."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from leanbn.errors import UsageError
from leanbn.labels import listing
from leanbn.network import Network


def open_network(argument: str, **load_options: Any) -> Network:
    """The network in a file or, where there is no such file, the example of that name."""
    if argument.isalpha() and not Path(argument).is_file():
        from leanbn.examples import EXAMPLES, example

        if argument in EXAMPLES:
            return example(argument)
        raise UsageError(f"there is no file {argument}. The examples are {listing(EXAMPLES)}.")
    from leanbn.formats.files import load

    return load(argument, **load_options)
