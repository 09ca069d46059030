"""Carry a network's provenance through formats that have only a description to hold it.

Without it, a compressed network saved as BIF would pass for an original.
"""

from __future__ import annotations

import json

from leanbn.errors import FormatError
from leanbn.network import Network

MARK = "leanbn provenance: "


def with_provenance_in_description(net: Network) -> Network:
    if not net.provenance:
        return net
    from leanbn.formats.native import provenance_json

    line = MARK + provenance_json(net.provenance).decode()
    description = f"{net.description}\n{line}" if net.description else line
    return Network(net.nodes, name=net.name, description=description)


def with_provenance_restored(net: Network) -> Network:
    description, _, line = net.description.rpartition("\n")
    if not line.startswith(MARK):
        return net
    try:
        provenance = dict(json.loads(line.removeprefix(MARK)))
    except (ValueError, TypeError, RecursionError):
        raise FormatError(
            f"the line {MARK!r} of the network's description is damaged. Mend or delete it."
        ) from None
    return Network(net.nodes, name=net.name, description=description, provenance=provenance)
