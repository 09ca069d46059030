"""Bytes to text. chardet names the encoding of whatever is not UTF-8 already."""

from __future__ import annotations

import codecs
from collections.abc import Sequence

from leanbn.errors import FormatError, UsageError

UNICODE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
WESTERN = ("cp1252",)
CODE_PAGES = (
    *WESTERN,
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258"),
    *("cp874", "cp932", "gb18030", "cp949", "big5hkscs", "mac-roman", "cp850"),
)
ENCODING_ADVICE = "Save it as UTF-8, or name its encoding with --encoding (encoding= in Python)."


def find_encoding(data: bytes, code_pages: Sequence[str] = WESTERN) -> str:
    """The encoding of text that may stop in the middle of a character."""
    if _is_utf8(data):
        return "utf-8"
    import chardet

    candidates = (*UNICODE_ENCODINGS, *code_pages)
    found = chardet.detect(
        data,
        max_bytes=len(data),
        include_encodings=candidates,
        no_match_encoding=code_pages[0],
        compat_names=False,
    )["encoding"]
    if found is None:
        raise FormatError(f"it does not hold text in a known encoding. {ENCODING_ADVICE}")
    return found


def checked_encoding(name: str) -> str:
    """The name of an encoding that a user gave."""
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise UsageError(f"unknown encoding {name!r}. Examples: utf-8, cp1252, utf-16.") from None
    return codecs.lookup(name).name


def decode(data: bytes, encoding: str | None = None) -> str:
    """Text without a byte-order mark, with its lines ending in line feeds."""
    encoding = checked_encoding(encoding) if encoding else find_encoding(data)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise FormatError(f"it is not {encoding} text. {ENCODING_ADVICE}", line=line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _is_utf8(data: bytes) -> bool:
    try:
        return b"\0" not in data and (data.isascii() or codecs.utf_8_decode(data)[1] > 0)
    except UnicodeDecodeError:
        return False
