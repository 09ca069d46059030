"""The record that a lossy pass leaves in a network, so that a later pass cannot hide its error."""

from __future__ import annotations

from typing import Any

from leanbn.compression.report import Report
from leanbn.errors import UsageError
from leanbn.network import Network

KEY = "compression"  # in a network's provenance


def earlier_passes(net: Network) -> tuple[dict[str, Any], ...]:
    passes = net.provenance.get(KEY, [])
    try:
        if isinstance(passes, list | tuple) and all(0 <= each["spent"] <= 1 for each in passes):
            return tuple(passes)
    except (TypeError, KeyError):
        pass
    raise UsageError(
        f'the network\'s record of earlier compression, provenance["{KEY}"], is damaged. '
        "Compress the original network, or remove the record."
    )


def with_pass(net: Network, report: Report) -> Network:
    """The network with one more pass on record, which spent what was left, or its proved bound."""
    if (worst_row := report.worst_row) == 0:
        return net
    allowed = 1.0 if report.tolerance is None else report.tolerance - report.spent_earlier
    entry = {name: getattr(report, name) for name in ("method", "tolerance", "basis")}
    entry |= {"spent": min(max(report.bound, worst_row), allowed), "worst_row": worst_row}
    if report.audit is not None:
        entry |= {name: getattr(report.audit, name) for name in ("mean", "p99", "maximum")}
    return net.with_nodes(net.nodes, net.provenance | {KEY: [*report.earlier, entry]})
