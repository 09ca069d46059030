"""Find the header among the first rows of a sheet or a text file, under any title."""

from __future__ import annotations

from collections.abc import Sequence

from leanbn.formats.cells import match_columns
from leanbn.network import Network

SEARCHED_ROWS = 50
NO_HEADER = "it holds no header row. Name the variables in its first row."


def find_header(rows: Sequence[Sequence[str]], net: Network | None) -> tuple[int, int]:
    """The header's position and the number of variables that it names.

    It is the first row that names a variable and is no title; a title fills its first cell only,
    above wider rows. Without a network, it is the first row that is about as full as any.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if net is None:
        fullest = max(filled, default=0)
        return next(
            (
                i
                for i, count in enumerate(filled)
                if 2 * count > fullest and count >= fullest - 1 - fullest // 4
            ),
            0,
        ), 0
    title = None
    for i, row in enumerate(rows):
        if filled[i] and (named := len(match_columns(net, row))):
            if filled[i] > 1 or not row[0].strip():
                return i, named
            title = title or (i, named)
            if max(filled) == 1:
                break
    return title or (find_header(rows, None)[0], 0)
