"""Bytes to text. chardet names the encoding of whatever is not UTF-8 already."""

from __future__ import annotations

import codecs
import contextlib
import re
from collections.abc import Collection, Iterator
from typing import BinaryIO

from leanbn.errors import FormatError, UsageError

UNICODE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
CODE_PAGES = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258"),
    *("cp874", "cp932", "gb18030", "cp949", "big5hkscs", "mac-roman", "cp850"),
)
SAMPLE_BYTES = 2**16
TELLING_BYTES = 200  # fewer bytes outside ASCII say too little of their language
ENCODING_ADVICE = "Save it as UTF-8, or name its encoding with --encoding (encoding= in Python)."


def find_encoding(data: bytes, labels: Collection[str] = ()) -> str:
    """The encoding of some text. `labels` are words that it probably holds."""
    if _is_utf8(data):
        return "utf-8"
    import chardet

    first = re.search(rb"[^\x01-\x7f]", data)
    start = first.start() // 4 * 4 if first else 0  # keeps wide characters whole
    sample = data[start : start + SAMPLE_BYTES] if start > 1000 else data[:SAMPLE_BYTES]
    pages = _likely_pages(sample, labels)
    found = chardet.detect(
        sample,
        include_encodings=(*UNICODE_ENCODINGS, *pages),
        no_match_encoding=pages[0],
        compat_names=False,
    )["encoding"]
    if found is None:
        raise FormatError(f"it does not hold text in a known encoding. {ENCODING_ADVICE}")
    return codecs.lookup(found).name


def other_readings(text: str, encoding: str) -> Iterator[tuple[str, str]]:
    """What the bytes of a text say in each other code page."""
    for page in () if text.isascii() else CODE_PAGES:
        with contextlib.suppress(UnicodeError):
            yield page, text.encode(encoding).decode(page)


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


class Utf8Chunks:
    """A file as chunks of UTF-8. Its first chunk that is not ASCII settles the encoding.

    Attributes:
        guessed: the code page, if one had to be guessed.
    """

    def __init__(self, file: BinaryIO, encoding: str | None, labels: Collection[str]) -> None:
        self.guessed: str | None = None
        self._file, self._labels = file, labels
        self._encoding = checked_encoding(encoding) if encoding else None
        self._decoder: codecs.IncrementalDecoder | None = None
        self._is_at_start = True

    def read(self, size: int) -> bytes:
        """About `size` bytes of the file; empty at its end."""
        data = self._file.read(size)
        data += self._file.readline(2**16)
        is_at_start, self._is_at_start = self._is_at_start, False
        if self._encoding is None:
            if data.isascii() and b"\0" not in data:
                return data
            self._encoding = find_encoding(data, self._labels)
            self.guessed = None if self._encoding.startswith("utf") else self._encoding
        self._decoder = self._decoder or codecs.getincrementaldecoder(self._encoding)()
        try:
            text = self._decoder.decode(data, final=not data)
            return (text.removeprefix("\ufeff") if is_at_start else text).encode()
        except UnicodeError:
            raise FormatError(
                f"it is not {self._encoding} text throughout. {ENCODING_ADVICE}"
            ) from None


def _likely_pages(sample: bytes, labels: Collection[str]) -> list[str]:
    """The code pages in which the sample spells the most labels."""
    forms = {form for x in labels if not x.isascii() for form in (x, x.lower(), x.upper())}
    counts = dict.fromkeys(CODE_PAGES, 0)
    for page in CODE_PAGES:
        for form in forms:
            with contextlib.suppress(UnicodeError):
                counts[page] += form.encode(page) in sample
    best = max(counts.values())
    pages = [page for page, count in counts.items() if count == best]
    is_telling = len(re.findall(rb"[\x80-\xff]", sample)) >= TELLING_BYTES
    return pages if is_telling else pages[:1]


def _is_utf8(data: bytes) -> bool:
    try:
        return b"\0" not in data and (data.isascii() or bool(data.decode()))
    except UnicodeDecodeError:
        return False
