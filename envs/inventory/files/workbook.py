"""The sheets of an Excel workbook, with each cell as the text of its value."""

import contextlib
import datetime
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from jaxmarl_coop.errors import UserError

MAX_UNPACKED, MAX_CELLS = 2**27, 2**23
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# What openpyxl and the parsers below it raise on a file that is damaged, or is some other archive.
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, SyntaxError, TypeError


def is_workbook(path: Path) -> bool:
    """Return whether a file is an .xlsx workbook, whatever its name, and refuse an .xls one."""
    with contextlib.suppress(OSError), path.open("rb") as file:  # Reading it as text says why not.
        if (start := file.read(4)) == _OLD_OFFICE:
            raise UserError(
                f"{path} is an .xls workbook, or has a password. Save the sheet as CSV or .xlsx."
            )
        return start == _ZIP
    return False


@contextlib.contextmanager
def sheets(path: Path) -> Iterator[dict[str, Iterable[list[str]]]]:
    """Give the rows of each visible sheet by its name. They are read only as they are asked for."""
    import openpyxl  # Not above: importing a game loads only JAX and NumPy.

    # It warns of styles and extensions that it would lose if it saved the file.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED:
                raise UserError(
                    f"{path} unpacks to more than {MAX_UNPACKED >> 20} MiB, the limit for a "
                    "workbook. Save the sheet as CSV."
                )
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            yield {x.title: _rows(path, x) for x in book.worksheets if x.sheet_state == "visible"}
        except UserError:
            raise
        except (*_DAMAGE, ValueError):
            raise UserError(
                f"{path} is not an .xlsx workbook, or is damaged. Save the sheet as CSV or .xlsx."
            ) from None


def _rows(path: Path, sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs state too small a size, which would hide rows.
    cells = 0
    for values in sheet.iter_rows(values_only=True):
        if (cells := cells + len(values) + 1) > MAX_CELLS:
            raise UserError(f"{path} has more than {MAX_CELLS:,} cells, the limit for a sheet.")
        yield [_text(value) for value in values]


def _text(value: Any) -> str:
    if isinstance(value, float):
        # Ten places round off a formula's error, and cannot be taken for a group of thousands.
        return f"{value:.10f}".removesuffix("." + "0" * 10)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return "" if value is None else str(value)
