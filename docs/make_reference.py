"""Writes reference.md from the code: python docs/make_reference.py"""

import ast
import importlib.util
import inspect
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jaxmarl_coop
from jaxmarl_coop import registry
from jaxmarl_coop.conditions import needs_of, offered
from jaxmarl_coop.runner.host_settings import HostSettings
from jaxmarl_coop.runner.run import RunSettings
from jaxmarl_coop.settings import declared, spell
from jaxmarl_coop.tables import as_markdown, plain_markdown

# What programs build on, beside the names at the top of the package.
MODULES = (
    "adapters.pettingzoo adapters.jaxmarl adapters.obl capabilities statistics learner settings "
    "conditions network_policy parallel losses returns replay exploration optimizers precision"
)
COMMAND_KEYS = {
    "eval": "evaluate:_Settings",
    "crossplay": "crossplay:_Settings",
    "report": "compare:_Settings",
    "watch": "watch:_Settings",
    "play": "play:_Settings",
    "baseline": "baseline:_Settings",
    "adapt": "conventions:_Adapt",
    "transfer": "conventions:_Transfer",
    "import-obl": "import_obl:_Settings",
}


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


def _keys(kind: Any, names: Sequence[str] | None = None, prefix: str = "") -> str:
    rows = [["Key", "Default", "Meaning"]]
    for field in (x for x in offered(kind) if names is None or x.name in names):
        facts = field.metadata
        choices = f" ({', '.join(facts['choices'])})" if facts.get("choices") else ""
        needs = f". Needs {words}" if (words := needs_of(kind, field.name)) else ""
        meaning = plain_markdown(facts.get("meaning", "") + choices + needs)
        key = f"`{prefix}{field.name}`" + "†" * facts.get("traced", False)
        rows.append([key, f"`{spell(field.default)}`", meaning])
    return as_markdown(rows, 3, markup=True)


def _commands() -> Iterator[str]:
    for name, (_, summary) in registry.COMMANDS.items():
        yield f"### `{name}`\n\n{summary}."
        if name in COMMAND_KEYS:
            yield _keys(registry.load(f"jaxmarl_coop.cli.{COMMAND_KEYS[name]}"))


def _learners() -> Iterator[str]:
    """Each key once, under the learners in which it has the same meaning and the same needs."""
    configs = {name: registry.learner_module(name).Config for name in registry.LEARNERS}
    owners: dict[tuple[str, str, str], list[str]] = {}
    for learner, kind in configs.items():
        for field in offered(kind):
            described = field.name, field.metadata["meaning"], needs_of(kind, field.name)
            owners.setdefault(described, []).append(learner)
    yield "Defaults are the first named learner's. `--help` shows the values in force."
    for group in dict.fromkeys(map(tuple, owners.values())):
        yield "### " + ("All" if len(group) == len(configs) else ", ".join(group))
        names = [name for (name, *_), own in owners.items() if tuple(own) == group]
        yield _keys(configs[group[0]], names)


def _games() -> Iterator[str]:
    for kind in dict.fromkeys(map(registry.game_class, registry.GAMES)):
        names = [name for name in registry.GAMES if registry.game_class(name) is kind]
        yield f"### {', '.join(names)}\n\n{str(inspect.getdoc(kind)).splitlines()[0]}"
        if declared(kind):
            yield _keys(kind, prefix="env.")


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(page(), "utf-8")
