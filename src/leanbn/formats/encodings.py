"""Bytes to text, in the encoding that the user names or that chardet finds."""

from __future__ import annotations

import contextlib
import io
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

from leanbn.errors import FormatError, UsageError

UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
LATIN_PAGES = ("cp1252", "cp1250", "cp1254", "cp1257")
OTHER_SCRIPTS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp936")
# The code pages that a few words tell apart.
DISTINCT_PAGES = (*LATIN_PAGES[:2], *OTHER_SCRIPTS)
PRIOR_ODDS: dict[str | None, float] = {"Windows-1252": 2}  # by far the commonest code page
HEAD_BYTES = 2**22
ENCODING_ADVICE = "Save it as UTF-8, or name its encoding with --encoding (encoding= in Python)."
_FOREIGN_PHRASE = re.compile(rb"(?<![ 0-9@-\xff])[ 0-9@-\x7f]*+[\x80-\xff][ 0-9@-\xff]*+")


def decode(data: bytes, encoding: str | None) -> str:
    """Text without a byte-order mark, with its lines ending in line feeds."""
    with refusing_wrong_encoding():
        text = data.decode(encoding or _detect(data, DISTINCT_PAGES)).removeprefix("\ufeff")
    text = text.removesuffix("\x1a")  # how DOS programs end a file
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def text_stream(file: Any, encoding: str | None, labels: str) -> TextIO:
    """A file's text, which is Unicode or in a code page that can spell the labels."""
    buffered = io.BufferedReader(file, HEAD_BYTES)
    with refusing_wrong_encoding():
        return io.TextIOWrapper(
            buffered, encoding or _detect(buffered.peek(), _pages_for(labels)), newline=""
        )


@contextlib.contextmanager
def refusing_wrong_encoding() -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise FormatError(f"its text cannot be decoded ({error}). {ENCODING_ADVICE}") from None
    except LookupError as error:
        raise UsageError(f"{error}. Examples of encodings: utf-8, cp1252, utf-16.") from None


def _pages_for(labels: str) -> Sequence[str]:
    """The first code page with all the labels' letters, and those that spell them as it does.

    In any other, two labels could share their bytes, so the user must name it.
    """
    letters = "".join(filter(str.isalpha, set(labels)))
    for page in (*LATIN_PAGES, *OTHER_SCRIPTS):
        if b"?" not in letters.encode(page, "replace"):
            spelled = labels.encode(page, "replace")
            return [page, *(p for p in DISTINCT_PAGES if labels.encode(p, "replace") == spelled)]
    return []


def _detect(data: bytes, code_pages: Sequence[str]) -> str:
    if data.isascii() and b"\0" not in data:  # spares the import
        return "utf-8"
    import chardet

    # English names and numbers would drown the few words that show the language.
    phrases = [data] if b"\0" in data else _FOREIGN_PHRASE.findall(data)
    is_cut = data.endswith(phrases[-1])  # perhaps within a character, which a line end would break
    sample = b"\n".join(phrases) + b"\n" * (not is_cut)
    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        max_bytes=len(sample),
        include_encodings=(*UNICODE, *code_pages),
        no_match_encoding=code_pages[0] if code_pages else "utf-8",
    )
    found = max(guesses, key=lambda g: g["confidence"] * PRIOR_ODDS.get(g["encoding"], 1))
    encoding = found["encoding"] or "utf-8"
    if not encoding.lower().startswith("utf"):
        rivals = [page for page in code_pages if page in LATIN_PAGES]
        _warn_of_doubt(sample.split(), encoding, rivals)
    return encoding


def _warn_of_doubt(words: Sequence[bytes], encoding: str, rivals: Sequence[str]) -> None:
    """Show a word that a rival code page reads otherwise, since no file says which it is in."""
    for word, rival in itertools.product(dict.fromkeys(words), rivals):
        read, other = (word.decode(each, "replace") for each in (encoding, rival))
        if read != other:
            warnings.warn(
                f"the file is not Unicode, and was read as {encoding}, which gives "
                f"{read!r:.60} where {rival} gives {other!r:.60}. Is that wrong? {ENCODING_ADVICE}",
                stacklevel=1,
            )
            return
