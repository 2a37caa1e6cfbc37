"""Text files and CSV tables as people and spreadsheets save them."""

import csv
import io
import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from roaddmg.core.errors import InputError

MAX_BYTES = 256 * 1024**2
_TITLE_ROWS = 20
_log = logging.getLogger(__name__)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: is over the limit of {MAX_BYTES >> 20} MiB; split it")
    return data.decode(json.detect_encoding(data), errors="replace")


def read_table(
    path: Path, required: Mapping[str, Sequence[str]]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each filled row with its line number. `required` lists other names for each needed column.

    The header is the first row that has all of them, with commas, semicolons or tabs between.
    """
    text = read_text(path)
    if "\ufffd" in text:
        _log.warning("%s: is not UTF-8, so some letters are lost; save it as CSV in UTF-8", path)
    for delimiter in ",;\t|":
        rows = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        try:
            headers = (
                _header(row, required) for _, row in zip(range(_TITLE_ROWS), rows, strict=False)
            )
            if header := next(filter(None, headers), None):
                for row in rows:
                    cells = [cell.strip() for cell in row] + [""] * len(header)
                    if any(cells) and not cells[0].startswith("# "):
                        yield rows.line_num, dict(zip(header, cells, strict=False))
                return
        except csv.Error as error:
            raise InputError(f"{path}, line {rows.line_num}: {error}; save it as CSV") from error
    raise InputError(f"{path}: is not a table with the columns {', '.join(required)}; add a header")


def _header(row: list[str], required: Mapping[str, Sequence[str]]) -> list[str] | None:
    names = [re.sub(r"[\s-]+", "_", cell.split("(")[0].strip("# \t\xa0").lower()) for cell in row]
    for name, others in required.items():
        found = next((other for other in (name, *others) if other in names), None)
        if found is None:
            return None
        names[names.index(found)] = name
    return names
