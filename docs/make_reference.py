"""Write reference.md from the code: python docs/make_reference.py"""

import ast
import importlib.util
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxmarl_coop import registry
from jaxmarl_coop._display.tables import as_markdown, plain_markdown
from jaxmarl_coop.runner.keys import HostSettings
from jaxmarl_coop.runner.run import RunSettings
from jaxmarl_coop.settings import declared, spell
from jaxmarl_coop.settings.conditions import needs_of, offered

# The public Python names, by module. "*" stands for the module's `__all__`. A name that is not here
# is internal. The tests check that this covers every import in the manual and in examples/.
PUBLIC = {
    "jaxmarl_coop": "*",
    "jaxmarl_coop.env": "select",
    "jaxmarl_coop.env.unseen": "Unseen Moved",
    "jaxmarl_coop.capabilities": (
        "Symmetric Grouped FeatureGroups PublicPart ShowsSecondMove HidesLastMove PhasedPenalty "
        "Shaped Drawn Slotted SlotLayout Privileged "
        "Labelled GlobalState Redraws Recorded Dealt Diagnosed Solved Graph Calibrated ReadsFiles "
        "HeldOut Itemised Sketched Sketch Searched Fixed Conventional require"
    ),
    "jaxmarl_coop.evaluation": "Rollout Evaluation",
    "jaxmarl_coop.search": "*",
    "jaxmarl_coop.policy": "Policy RandomPolicy",
    "jaxmarl_coop.network_policy": "NetworkPolicy",
    "jaxmarl_coop.networks": "Network Outputs Mlp unroll",
    "jaxmarl_coop.learner": "Learner LearnerConfig",
    "jaxmarl_coop.settings": "setting with_defaults",
    "jaxmarl_coop.settings.conditions": "Condition one_of above with_conditions check_used",
    "jaxmarl_coop.losses": (
        "dueling_q legal_argmax q_of double_q_value boltzmann_value project_distribution "
        "clipped_surrogate clipped_value_loss slot_cross_entropy legal_surprise masked_mean "
        "sequence_priority legal_logits"
    ),
    "jaxmarl_coop.returns": "n_step_returns lambda_returns vtrace",
    "jaxmarl_coop.replay": "Replay Sample init add sample reprioritize largest_priority",
    "jaxmarl_coop.exploration": "epsilon_ladder temperature_ladder epsilon_greedy boltzmann",
    "jaxmarl_coop.optimizers": "make_optimizer ramp",
    "jaxmarl_coop.parallel": "DeviceAxis",
    "jaxmarl_coop.precision": "products_in layer_product",
    "jaxmarl_coop.belief_filter": (
        "spanning_models random_models uniform_belief update update_population corrupt "
        "corrupt_counts"
    ),
    "jaxmarl_coop.statistics": (
        "standard_error interval interquartile_mean interquartile_interval "
        "interquartile_mean_over_games interquartile_interval_over_games performance_profile "
        "profile_interval probability_of_improvement improvement_interval stratified_bootstrap"
    ),
    "jaxmarl_coop.errors": "UserError",
    "jaxmarl_coop.registry": "make",
    "jaxmarl_coop.adapters.pettingzoo": "parallel_env aec_env",
    "jaxmarl_coop.adapters.jaxmarl": "make wrap JaxMarlEnv",
    "jaxmarl_coop.adapters.hle": "Agent SearchAgent engine_score",
    "jaxmarl_coop.adapters.obl": "import_policy",
    "algorithms.core": "*",
    "algorithms.modular": "for_partner adapt transfer distance",
    "envs.hanabi.rule_based": "RuleBased",
}
# These modules need an extra, so they are only read and never imported.
NEED_EXTRAS = ("jaxmarl_coop.adapters.pettingzoo", "jaxmarl_coop.adapters.jaxmarl")

INTRODUCTION = """\
This page lists the public Python names, the commands and every key. Any other name is internal. \
† marks a [traced key](learners.md#an-update). `python docs/make_reference.py` writes the page.

Each learner's module, such as `algorithms.ppo`, has a `Config` with its \
[keys](#keys-of-the-learners), and a `build(env, config)` that returns a `Learner`."""


def page() -> str:
    """Return the whole reference as Markdown."""
    parts = ["# Reference", INTRODUCTION, "## Python", *_python(), "## Commands", *_commands()]
    parts += ["## Keys of every run", _keys(RunSettings), _keys(HostSettings)]
    parts += ["## Keys of the learners", *_learners(), "## Options of the games", *_games()]
    return "\n\n".join(parts) + "\n"


def public_names(module: str) -> list[str]:
    """Return the names that the reference lists for `module`."""
    listed = PUBLIC[module]
    return importlib.import_module(module).__all__ if listed == "*" else listed.split()


def _python() -> Iterator[str]:
    """Yield a section for each module. A name that several offer is described under the first."""
    first: dict[tuple[str, str], str] = {}
    for module in PUBLIC:
        rows = [["Name", "What it is"]]
        for name in public_names(module):
            home = _home(module, name)
            if (shown_in := first.setdefault((home, name), module)) != module:
                rows.append([f"`{name}`", f"The same as `{shown_in}.{name}`."])
            else:
                rows += _rows(next(x for x in _documented(_source(home)) if x.name == name))
        yield f"### `{module}`\n\n{_summary(_source(module))}"
        yield as_markdown(rows, 2, markup=True)


def _home(module: str, name: str) -> str:
    """Return the module that defines a name which `module` offers."""
    if module in NEED_EXTRAS:
        return module
    return getattr(importlib.import_module(module), name).__module__


def _source(module: str) -> ast.Module:
    return ast.parse(Path(importlib.util.find_spec(module).origin).read_text("utf-8"))


def _documented(parent: Any) -> list[Any]:
    kinds = ast.FunctionDef, ast.ClassDef
    inside = () if isinstance(parent, ast.FunctionDef) else parent.body
    return [x for x in inside if isinstance(x, kinds) and x.name[0] != "_" and ast.get_docstring(x)]


def _rows(node: Any) -> Iterator[list[str]]:
    """Yield the row of a function, or those of a class and its methods."""
    for prefix, member in [("", node), *((f"{node.name}.", x) for x in _documented(node))]:
        name = f"`{prefix}{member.name}{_parameters(member)}`"
        yield [name, _summary(member).replace("|", r"\|")]


def _parameters(node: Any) -> str:
    """Return a function's parameters or a record's fields. A Config's have their own section."""
    if isinstance(node, ast.ClassDef):
        marks = " ".join(map(ast.unparse, node.bases + node.decorator_list))
        declarations = (ast.unparse(x) for x in node.body if isinstance(x, ast.AnnAssign))
        fields = [x.partition(":")[0] for x in declarations if "ClassVar" not in x]
        is_record = re.search("NamedTuple|dataclass", marks) and not node.name.endswith("Config")
        return f"({', '.join(fields)})" if is_record and fields else ""
    if any(ast.unparse(x).endswith("property") for x in node.decorator_list):
        return ""
    for argument in (x for x in ast.walk(node.args) if isinstance(x, ast.arg)):
        argument.annotation = None
    return f"({re.sub(r'^(self|cls)(, |$)', '', ast.unparse(node.args))})"


def _summary(node: Any) -> str:
    """Return the first paragraph of a docstring, on one line."""
    return " ".join(str(ast.get_docstring(node)).split("\n\n")[0].split())


def _keys(kind: Any, prefix: str = "") -> str:
    rows = [_key_row(kind, field, prefix) for field in offered(kind)]
    return as_markdown([["Key", "Default", "Meaning"], *rows], 3, markup=True)


def _key_row(kind: Any, field: Any, prefix: str = "") -> list[str]:
    facts = field.metadata
    choices = f" ({', '.join(facts['choices'])})" if facts.get("choices") else ""
    needs = f". Needs {words}" if (words := needs_of(kind, field.name)) else ""
    name = f"{facts['prefix']}.<field>" if facts.get("prefix") else field.name
    key = f"`{prefix}{name}`" + "†" * facts.get("traced", False)
    return [
        key,
        f"`{spell(field.default)}`",
        plain_markdown(facts.get("meaning", "") + choices + needs),
    ]


def _commands() -> Iterator[str]:
    for name, (target, summary) in registry.COMMANDS.items():
        yield f"### `{name}`\n\n{summary}."
        if declared(settings := getattr(command := registry.load(target), "settings", None)):
            yield _keys(settings)
            yield from (_keys(kind, prefix) for prefix, kind in getattr(command, "groups", ()))


def _learners() -> Iterator[str]:
    """Yield the keys in alphabetical order, with a row for each meaning that a key has."""
    bases = {name: registry.learner_module(name).Config.presets_of for name in registry.LEARNERS}
    learners = [name for name, base in bases.items() if not base]
    rows: dict[tuple[str, str], list[str]] = {}
    owners: dict[tuple[str, str], list[str]] = {}
    for learner, base in bases.items():
        kind = registry.learner_module(learner).Config
        inherited = {x.name for x in offered(registry.learner_module(base).Config)} if base else ()
        for field in (x for x in offered(kind) if x.name not in inherited):
            row = _key_row(kind, field)
            rows.setdefault((field.name, row[2]), row)
            owners.setdefault((field.name, row[2]), []).append(learner)
    aliases = ", ".join(f"`{name}` as `{of}`" for name, of in bases.items() if of)
    yield (
        "Learners and presets differ in their defaults. A row shows that of its first learner in "
        f"`jaxmarl-coop list`, and `--help` shows those of your run. Read {aliases}."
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
