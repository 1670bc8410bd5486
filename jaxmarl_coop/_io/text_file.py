"""Reading text as people really save it."""

import codecs
import gzip
import zlib
from pathlib import Path

from ..errors import UserError


def read_text(path: Path, most: int, what: str) -> str:
    """A file in UTF-8, UTF-16 or Windows-1252, gzipped or not, of at `most` so many bytes."""
    try:
        with path.open("rb") as file:
            raw = (gzip.open(file) if file.peek(2)[:2] == b"\x1f\x8b" else file).read(most + 1)  # noqa: SIM115
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"cannot read {path}: {reason}.") from None
    if len(raw) > most:
        raise UserError(f"{path} is larger than {most >> 20} MiB, the limit for {what}.")
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return raw.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")
