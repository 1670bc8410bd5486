"""How a command is declared, and how its words, `key=value` pairs and flags are read."""

import dataclasses
import inspect
import re
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeVar

from ..errors import UserError, unknown
from ..runner.config_file import normal_key
from ..settings import LearnerConfig, declared, from_values, spell, values_of
from ..settings.conditions import needs_of, offered
from ..settings.glossary import standard_term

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
        """The stream for messages. With `--json`, standard output holds the result alone."""
        return sys.stderr if self.json else sys.stdout


@dataclasses.dataclass(frozen=True)
class Command:
    """One declaration from which a command's `--help`, parsing and reference entry all follow.

    Use it as a decorator on `run(settings, arguments)`, which returns a JSON-ready result. That
    function's docstring is the description in `--help`.
    """

    usage: str  # the command line in outline; each further form goes on a line of its own
    settings: type[Any] = object  # the dataclass that declares the command's own keys, if any
    passes_on: str | None = None  # the prefix of other keys that `run` reads itself; "" allows any
    no_words: str | None = None  # the error for a line without plain words, if it needs some
    max_words: int | None = None
    groups: tuple[tuple[str, type[Any]], ...] = ()  # more keys for `run` to read, by their prefix

    def __call__(self, run: Callable[[Any, Arguments], Any]) -> Callable[[Arguments], Any]:
        def parse_and_run(arguments: Arguments) -> Any:
            if arguments.help:
                usage = self.usage.replace("\n", "\n       ")
                keys = [key_table("Keys", self.settings)] if declared(self.settings) else []
                keys += [key_table(f"Keys of {x[:-1]}", kind, x) for x, kind in self.groups]
                return print(f"usage: {usage}\n\n{inspect.getdoc(run)}", *keys, sep="\n")
            return run(self._read(arguments), arguments)

        vars(parse_and_run).update(settings=self.settings, groups=self.groups)
        return parse_and_run

    def _read(self, arguments: Arguments) -> Any:
        settings, rest = split_keys(self.settings, arguments)
        grouped = [x + field.name for x, kind in self.groups for field in declared(kind)]
        for key in (key for key in rest if key.lower() not in grouped):
            if self.passes_on is None or not key.startswith(self.passes_on):
                raise unknown("key", key, [x.name for x in declared(self.settings)] + grouped)
        if self.no_words and not arguments.words:
            raise UserError(self.no_words)
        if self.max_words is not None:
            refuse_extra(arguments.words[self.max_words :])
        return settings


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
    """Return the settings that the dataclass `kind` declares, and all the other keys."""
    rest: dict[str, Any] = dict(arguments.values)
    own = {field.name: rest.pop(field.name) for field in declared(kind) if field.name in rest}
    return from_values(kind, own), rest


def key_table(title: str, record: Any, prefix: str = "") -> str:
    """Return a title, and under it a line for each key of a dataclass."""
    return "\n".join([f"\n{title}:", *key_lines(record, prefix)])


def key_lines(record: Any, prefix: str = "", only: Collection[str] | None = None) -> list[str]:
    """Return each key's value in a dataclass, or its default in such a class, and its meaning.

    `only` names keys that are known to have an effect. Without it, a line says what its key needs.
    """
    kind, shown = (record, {}) if isinstance(record, type) else (type(record), values_of(record))
    lines = []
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
