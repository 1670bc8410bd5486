"""The grammar of every command line: plain words, `key=value` pairs, `--json` and `--help`."""

import re
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeVar

from ..errors import UserError, unknown
from ..runner.config_file import normal_key
from ..settings import declared, from_values, spell
from ..settings.conditions import needs_of, offered
from ..settings.glossary import standard_term
from ..settings.learner_config import LearnerConfig

T = TypeVar("T")

_PAIR = re.compile(r"(?:--)?([A-Za-z_][\w.-]*)=(.*)", re.DOTALL)


class Arguments(NamedTuple):
    """A parsed command line. Values stay text until their declared type is known."""

    words: list[str]
    values: dict[str, str]
    json: bool
    help: bool
    started: float  # time.monotonic()

    @property
    def stream(self) -> TextIO:
        """Where text for people goes. With `--json`, standard output holds the result alone."""
        return sys.stderr if self.json else sys.stdout


def parse(argv: Sequence[str], started: float) -> Arguments:
    """Split a command line. A later value of a key replaces an earlier one."""
    words, values, flags = [], {}, set()
    for word in argv:
        if (pair := _PAIR.fullmatch(word)) and not Path(word[:255]).is_dir():
            values[normal_key(pair[1])] = pair[2]
        elif word == "--terminal":
            values["terminal"] = "true"
        elif word in ("--json", "--help", "-h"):
            flags.add(word)
        elif word.startswith("-"):
            refusal = unknown("flag", word, ("--json", "--help"))
            raise UserError(f"{refusal} Settings are written key=value.")
        else:
            words.append(word)
    return Arguments(words, values, "--json" in flags, bool(flags - {"--json"}), started)


def refuse_extra(words: Sequence[str]) -> None:
    """Refuse words that a command has no place for."""
    if words:
        raise UserError(f"unexpected {words[0]!r}. Settings are written key=value, with no spaces.")


def split_keys(kind: type[T], arguments: Arguments) -> tuple[T, dict[str, Any]]:
    """A command's own settings, and the keys that it passes on."""
    rest: dict[str, Any] = dict(arguments.values)
    own = {field.name: rest.pop(field.name) for field in declared(kind) if field.name in rest}
    return from_values(kind, own), rest


def key_table(title: str, record: Any, shown: Mapping[str, Any] = {}, prefix: str = "") -> str:
    """Return a title, and under it a line for each key of a dataclass."""
    return "\n".join([f"\n{title}:", *key_lines(record, shown, prefix)])


def key_lines(
    record: Any,
    shown: Mapping[str, Any] = {},
    prefix: str = "",
    only: Collection[str] | None = None,
) -> list[str]:
    """Return each key's value in `shown` or else its default, and its meaning.

    `only` names keys that are known to have an effect. Without it, a line says what its key needs.
    """
    kind, lines = record if isinstance(record, type) else type(record), []
    for field in (x for x in offered(kind) if only is None or x.name in only):
        meaning = field.metadata.get("meaning", "")
        if choices := field.metadata.get("choices"):
            meaning += f" ({', '.join(choices)})"
        if only is None and (needs := needs_of(kind, field.name)):
            meaning += f". Needs {needs}"
        if issubclass(kind, LearnerConfig):
            meaning += standard_term(field.name)
        pair = f"{prefix}{field.name}={spell(shown.get(field.name, field.default))}"
        if head := field.metadata.get("prefix"):
            pairs = [f"{head}.{name}={spell(x)}" for name, x in shown.get(field.name, ())]
            pair = " ".join(pairs) or f"{head}.<field>="
        lines.append(f"  {pair:29} {meaning}".rstrip())
    return lines
