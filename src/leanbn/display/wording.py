"""Numbers as people read them, the same in a terminal and on a page."""

from __future__ import annotations

import math

LARGEST_SPELLED_COUNT = 10**12


def probability(value: float) -> str:
    """Four decimals, but never so that the possible looks impossible or the doubtful certain.

    >>> [probability(p) for p in (0, 3e-9, 0.25, 1 - 3e-9, 1)]
    ['0', '3.0e-09', '0.2500', '>0.9999', '1']
    """
    if value in (0, 1):
        return str(int(value))
    if 0.9999 < value < 1:
        return ">0.9999"
    return f"{value:.1e}" if abs(value) < 0.001 else f"{value:.4f}"


def count(value: float) -> str:
    """A whole number of any size.

    >>> count(1234567), count(2**2000)
    ('1,234,567', '1.1e602')
    """
    if value < LARGEST_SPELLED_COUNT:
        return f"{round(value):,}"
    exponent, fraction = divmod(math.log10(value), 1)
    return f"{10**fraction:.1f}e{exponent:.0f}"


def counted(value: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "node"), counted(1041, "node")
    ('1 node', '1,041 nodes')
    """
    return f"{count(value)} {noun}{'' if value == 1 else 's'}"


def byte_size(value: float) -> str:
    """Bytes in decimal units.

    >>> byte_size(812), byte_size(999_999), byte_size(40_300_000)
    ('812 B', '1 MB', '40.3 MB')
    """
    for power, unit in enumerate(("B", "kB", "MB", "GB", "TB")):
        if value < 999.5 * 1000**power:
            return f"{value / 1000**power:.3g} {unit}"
    return f"{count(value)} B"


def times(ratio: float) -> str:
    """A ratio.

    >>> times(1.04), times(11.52), times(362.4)
    ('1.04×', '11.5×', '362×')
    """
    return f"{ratio:.3g}×" if ratio < 100 else f"{count(ratio)}×"
