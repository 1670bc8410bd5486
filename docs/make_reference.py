"""Writes reference.md from the code: python docs/make_reference.py"""

import ast
import importlib.util
import inspect
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jaxmarl_coop
from jaxmarl_coop import registry
from jaxmarl_coop._display.tables import as_markdown, plain_markdown
from jaxmarl_coop.runner.host_settings import HostSettings
from jaxmarl_coop.runner.run import RunSettings
from jaxmarl_coop.settings import declared, spell
from jaxmarl_coop.settings.conditions import needs_of, offered

# What programs build on, beside the names at the top of the package.
MODULES = (
    "adapters.pettingzoo adapters.jaxmarl adapters.obl capabilities statistics learner settings "
    "settings.conditions network_policy parallel losses returns replay exploration optimizers "
    "precision"
)


def page() -> str:
    """The whole reference."""
    parts = ["# Reference", "Written by `python docs/make_reference.py`. † marks a traced key."]
    parts += ["## Python", *_python(), "## Commands", *_commands()]
    parts += ["## Keys of every run", _keys(RunSettings), _keys(HostSettings)]
    parts += ["## Keys of the learners", *_learners(), "## Options of the games", *_games()]
    return "\n\n".join(parts) + "\n"


def _python() -> Iterator[str]:
    homes = {name: getattr(jaxmarl_coop, name).__module__ for name in jaxmarl_coop.__all__}
    top = [row for name, home in homes.items() for row in _definitions(home, [name])]
    modules = {f"jaxmarl_coop.{name}": None for name in MODULES.split()}
    for module, rows in ({"jaxmarl_coop": top} | modules).items():
        yield f"### `{module}`"
        yield as_markdown([["Name", "What it is"], *(rows or _definitions(module))], 2, markup=True)


def _definitions(module: str, names: Sequence[str] = ()) -> Iterator[list[str]]:
    """Read from the source, so that no extra need be installed."""
    tree = ast.parse(Path(str(importlib.util.find_spec(module).origin)).read_text("utf-8"))  # type: ignore[union-attr]
    for node in _documented(tree):
        if not names or node.name in names:
            yield _row(node)
            yield from (_row(method, f"{node.name}.") for method in _documented(node))


def _documented(parent: Any) -> list[Any]:
    kinds = ast.FunctionDef, ast.ClassDef
    inside = () if isinstance(parent, ast.FunctionDef) else parent.body
    return [x for x in inside if isinstance(x, kinds) and x.name[0] != "_" and ast.get_docstring(x)]


def _row(node: Any, owner: str = "") -> list[str]:
    call = ""
    if isinstance(node, ast.FunctionDef) and "property" not in map(
        ast.unparse, node.decorator_list
    ):
        for argument in (x for x in ast.walk(node.args) if isinstance(x, ast.arg)):
            argument.annotation = None
        call = f"({ast.unparse(node.args).removeprefix('self').removeprefix(', ')})"
    summary = str(ast.get_docstring(node)).split("\n\n")[0]
    return [f"`{owner}{node.name}{call}`", " ".join(summary.split()).replace("|", r"\|")]


def _keys(kind: Any, prefix: str = "") -> str:
    rows = [_key_row(kind, field, prefix) for field in offered(kind)]
    return as_markdown([["Key", "Default", "Meaning"], *rows], 3, markup=True)


def _key_row(kind: Any, field: Any, prefix: str = "") -> list[str]:
    facts = field.metadata
    choices = f" ({', '.join(facts['choices'])})" if facts.get("choices") else ""
    needs = f". Needs {words}" if (words := needs_of(kind, field.name)) else ""
    key = f"`{prefix}{field.name}`" + "†" * facts.get("traced", False)
    return [
        key,
        f"`{spell(field.default)}`",
        plain_markdown(facts.get("meaning", "") + choices + needs),
    ]


def _commands() -> Iterator[str]:
    for name, (target, summary) in registry.COMMANDS.items():
        yield f"### `{name}`\n\n{summary}."
        if declared(settings := getattr(registry.load(target), "settings", None)):
            yield _keys(settings)


def _learners() -> Iterator[str]:
    """The keys in alphabetical order, with a row for each meaning and need that a key has."""
    bases = {name: registry.learner_module(name).Config.presets_of for name in registry.LEARNERS}
    learners = [name for name, base in bases.items() if not base]
    rows: dict[tuple[str, str], list[str]] = {}
    owners: dict[tuple[str, str], list[str]] = {}
    for learner in learners:
        kind = registry.learner_module(learner).Config
        for field in offered(kind):
            row = _key_row(kind, field)
            rows.setdefault((field.name, row[2]), row)
            owners.setdefault((field.name, row[2]), []).append(learner)
    aliases = ", ".join(f"`{name}` as `{of}`" for name, of in bases.items() if of)
    yield (
        "A default is that of the row's first learner in `jaxmarl-coop list`, and `--help` shows "
        f"the values in force. Read {aliases}."
    )
    table = [["Key", "Default", "Meaning", "Learners"]]
    for place in sorted(rows, key=lambda place: place[0]):
        others = [name for name in learners if name not in owners[place]]
        named = f"all but {', '.join(others)}" if len(others) < 4 else ", ".join(owners[place])
        table.append([*rows[place], plain_markdown(named) if others else "all"])
    yield as_markdown(table, 4, markup=True)


def _games() -> Iterator[str]:
    for kind in dict.fromkeys(map(registry.game_class, registry.GAMES)):
        names = [name for name in registry.GAMES if registry.game_class(name) is kind]
        yield f"### {', '.join(names)}\n\n{str(inspect.getdoc(kind)).splitlines()[0]}"
        if declared(kind):
            yield _keys(kind, prefix="env.")


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(page(), "utf-8")
