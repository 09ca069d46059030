"""Cases in Excel workbooks."""

from __future__ import annotations

import contextlib
import datetime
import io
import itertools
import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import openpyxl
import pyarrow as pa
from openpyxl.cell.cell import WriteOnlyCell

from leanbn.errors import FormatError, LeanbnError
from leanbn.formats.arrow_columns import ArrowArray, ArrowTable, as_text, whole
from leanbn.formats.delimited import Piece
from leanbn.formats.header import SEARCHED_ROWS, find_header
from leanbn.formats.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS, check_limit
from leanbn.labels import listing, unknown_name
from leanbn.network import Network

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 2**20, 2**14, 2**15 - 1
EXACT_WHOLE_NUMBERS = 10**15
_USE_CSV = "Use CSV or Parquet."
# Excel spells the characters that XML lacks as _x000D_, and so escapes text that looks like that.
_UNWRITABLE = re.compile(r"[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_SPELLED_OUT = re.compile(r"_x((?![Dd][89A-Fa-f])[0-9A-Fa-f]{4})_")


class Sheet:
    """The sheet that is named or, of several, the one whose header names variables."""

    def __init__(self, file: BinaryIO, net: Network | None, name: str | None) -> None:
        with _refusing_damage():
            file = (
                file
                if isinstance(file, io.BufferedReader) and file.seekable()
                else io.BytesIO(file.read(MAX_WORKBOOK_BYTES))
            )
            size = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
            check_limit(size, MAX_WORKBOOK_BYTES, "the workbook unzips to {} bytes", _USE_CSV)
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            sheet, self._header = _choose(book.worksheets, net, name)
            rows = _rows(sheet, self._header)
        if not rows:
            raise FormatError("it holds no header row. Name the variables in its first row.")
        columns = list(itertools.zip_longest(*rows))
        self.columns = [_text(column[0]) for column in columns]
        self._table = pa.Table.from_arrays([_array(each[1:]) for each in columns], self.columns)

    def pieces(self) -> Iterator[Piece]:
        yield Piece(self._table, lambda row: self._header + 2 + row)


def write_workbook(file: BinaryIO, tables: Iterable[ArrowTable]) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("cases")
    rows = 0
    try:
        for table in tables:
            if not rows:
                check_limit(
                    table.num_columns, SHEET_COLUMNS, "the sheet needs {} columns", _USE_CSV
                )
                sheet.append([_cell(sheet, name) for name in table.column_names])
            rows = max(rows, 1) + table.num_rows
            check_limit(rows, SHEET_ROWS, "the sheet needs at least {} rows", _USE_CSV)
            for row in zip(*map(_values, table.columns), strict=True):
                cells = [_cell(sheet, value) for value in row]
                # A sheet ends at its last cell, so a case with nothing observed needs one.
                sheet.append(cells if any(c is not None for c in cells) else [_cell(sheet, "")])
    except BaseException:
        book.save(io.BytesIO())  # which is what removes openpyxl's temporary file
        raise
    book.save(file)


@contextlib.contextmanager
def _refusing_damage() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of styles and extensions, which hold no cases
        try:
            yield
        except (LeanbnError, MemoryError):
            raise
        except Exception as error:  # openpyxl passes on whatever its parsers raise
            raise FormatError(f"it is damaged, or is not an .xlsx workbook ({error})") from None


def _choose(sheets: Sequence[Any], net: Network | None, name: str | None) -> tuple[Any, int]:
    """A sheet and its header's position."""
    titles = [sheet.title for sheet in sheets]
    if name is not None and name not in titles:
        raise unknown_name(f"sheet {name!r}", name, titles, "sheets")
    candidates = []
    for sheet in sheets if name is None else [sheets[titles.index(name)]]:
        sheet.reset_dimensions()  # some programs record them wrongly
        rows = itertools.islice(sheet.iter_rows(values_only=True), SEARCHED_ROWS)
        texts = [list(map(_text, row)) for row in rows]
        header, named = find_header(texts, net)
        candidates.append(((named, any(map(any, texts))), sheet, header))
    best = max(rank for rank, _, _ in candidates)
    chosen = [(sheet, header) for rank, sheet, header in candidates if rank == best]
    if len(chosen) > 1 and (best[0] or (net is None and best[1])):
        raise FormatError(
            f"the sheets {listing([sheet.title for sheet, _ in chosen])} could each hold the "
            "cases. Choose one with --sheet (sheet= in Python)."
        )
    return chosen[0]


def _rows(sheet: Any, header: int) -> list[Sequence[Any]]:
    """The rows from the header to the last that holds anything, without empty cells at their ends."""
    rows: list[Sequence[Any]] = []
    width = filled_rows = 0
    for row in sheet.iter_rows(min_row=header + 1, values_only=True):
        length = len(row)
        while length and row[length - 1] is None:
            length -= 1
        rows.append(row[:length])
        if length:
            width, filled_rows = max(width, length), len(rows)
        check_limit(len(rows), SHEET_ROWS, "the sheet has at least {} rows", _USE_CSV)
        check_limit(width * filled_rows, MAX_WORKBOOK_CELLS, "the sheet spans {} cells", _USE_CSV)
    return rows[:filled_rows]


def _array(values: Sequence[Any]) -> ArrowArray:
    """A column that keeps its type if it has just one."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds and (kinds <= {int, float} or kinds in ({bool}, {datetime.datetime}, {datetime.date})):
        with contextlib.suppress(OverflowError, pa.ArrowInvalid):
            return pa.array(values)
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def _text(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value)
    return _SPELLED_OUT.sub(lambda code: chr(int(code[1], 16)), value) if "_x" in value else value


def _values(column: ArrowArray) -> list[Any]:
    array = whole(column)
    kind = array.type
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_()
    is_date = pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and kind.tz is None)
    values: list[Any] = (array if is_number or is_date else as_text(array)).to_pylist()
    return values


def _cell(sheet: Any, value: Any) -> Any:
    """A cell that keeps its value: text stays text, even if it reads as a formula or an error."""
    if isinstance(value, float) and math.isnan(value):
        return None
    if (isinstance(value, float) and math.isinf(value)) or (
        isinstance(value, int) and abs(value) >= EXACT_WHOLE_NUMBERS
    ):
        value = str(value)
    if not isinstance(value, str):
        return value
    text = _UNWRITABLE.sub(lambda character: f"_x{ord(character[0]):04X}_", value)
    check_limit(len(text), CELL_CHARACTERS, "a cell needs {} characters", _USE_CSV)
    if text[:1].isalnum():
        return text
    cell = WriteOnlyCell(sheet, text or " ")
    cell.data_type = "s"
    return cell
