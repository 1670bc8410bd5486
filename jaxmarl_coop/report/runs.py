"""Finding run folders, and sorting them into games and methods."""

import collections
import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import registry
from ..errors import UserError
from ..runner.config_file import preset_names, read_preset
from ..runner.display import short
from ..settings import declared, read_setting, spell
from ..settings.conditions import ruled_out
from .saved import INCIDENTAL, SavedRun, read_run

MAX_RUNS = 4096
# These options change how a game is trained, but not what its score means.
_TRAINING_AIDS = {"env.observation", "env.bomb", "env.max_len", "env.net_of_demand"}
_KITCHENS = ("jaxmarl:overcooked", "jaxmarl:overcooked_v2")

Keys = dict[str, str]
# Runs by game, and then by method. Another kind of score counts as another game.
Grouped = dict[str, dict[str, list[SavedRun]]]


def read_runs(names: Sequence[str]) -> tuple[list[SavedRun], list[str]]:
    """Return the runs in or under these folders, and notes on those that lack a final score."""
    found, notes = dict[Path, Path](), []
    for path in map(registry.run_path, names):
        if not path.exists():
            raise UserError(f"there is no run folder at {path}.")
        if not (inside := _folders(path)):
            notes.append(f"{path.name or path} holds no run, and is left out.")
        found |= {folder.resolve(): folder for folder in inside}
        if len(found) > MAX_RUNS:
            raise UserError(f"a report takes at most {MAX_RUNS:,} run folders.")
    if not found:
        raise UserError(f"there is no run with a report yet in {', '.join(names)}.")
    runs = read_folders(list(found.values()))
    for run in runs:
        if run.diverged:
            seeds = f"{len(run.diverged)} of {len(run.seeds)} seeds"
            notes.append(f"{run.name}: {seeds} diverged, {spell(run.diverged)}.")
        elif not run.scores:
            notes.append(f"{run.name} has not finished, so it has no final score.")
    return runs, notes


def read_folders(folders: Sequence[Path]) -> list[SavedRun]:
    """Return the run in each folder, named by its path less the folders that all share."""
    paths = [Path(os.path.abspath(folder)) for folder in folders]  # noqa: PTH100
    shipped = set(map(registry.shipped_policy, registry.POLICIES))
    common = os.path.commonpath([x.parent for x in paths if x not in shipped] or [Path()])
    names = [x.name if x in shipped else x.relative_to(common).as_posix() for x in paths]
    # A folder's name need not be UTF-8, but every file of a report is.
    readable = [os.fsencode(name).decode(errors="backslashreplace") for name in names]
    return list(map(read_run, paths, readable))


def group(runs: Sequence[SavedRun]) -> Grouped:
    """Sort runs by game and then by method.

    Runs that differ only in their seeds are one method, and so are runs on different games that
    depart from their presets in the same way. A repeated seed is no new sample, so it stays apart.
    """
    runs = _with_named_code(_with_named_inputs(runs))
    kinds = _labels([_kind(run) for run in runs], "score")
    games = [
        f"{game}, {kind}" if kind else game
        for game, kind in zip(_labels(_games(runs), "env"), kinds, strict=True)
    ]
    methods = _methods(runs, games)
    labels = _labels(methods, "algorithm")
    sizes = collections.Counter(labels)
    grouped: Grouped = {}
    for run, game, label in zip(runs, games, labels, strict=True):
        # A folder may be called what another method is, and must not join it by that.
        name = run.name if sizes[label] == 1 and sizes[run.name] < 2 else label
        grouped.setdefault(game, {}).setdefault(name, []).append(run)
    return grouped


def _folders(path: Path, depth: int = 2) -> list[Path]:
    if (path / "metrics.jsonl").is_file():
        return [path]
    children = sorted(path.iterdir()) if depth and path.is_dir() else []
    return [folder for child in children for folder in _folders(child, depth - 1)]


def _with_named_code(runs: Sequence[SavedRun]) -> list[SavedRun]:
    """Return the runs, with a name of its own for each edit of a user's network or loss."""

    def same_keys(run: SavedRun) -> tuple[Any, ...]:
        """Other keys, or another JAX, trace another program, so only these runs can be compared."""
        keys = _departures(run) | {"steps": "", "minutes": ""}
        return run.code.get("traced_by"), _game(run), keys

    def named(run: SavedRun) -> SavedRun:
        peers, names = [x for x in runs if run.code and same_keys(x) == same_keys(run)], {}
        for key in run.code.keys() & run.settings.keys():
            alike = [x.name for x in peers if x.code.get(key) == run.code[key]]
            if len(alike) < len(peers):
                names[key] = f"{run.settings[key]} of {alike[0]}"
        return dataclasses.replace(run, settings=run.settings | names)

    return list(map(named, runs))


def _with_named_inputs(runs: Sequence[SavedRun]) -> list[SavedRun]:
    """Return the runs, with one name in their settings for each content of an input file."""
    names: dict[tuple[str, str], tuple[str, str]] = {}
    for run in runs:
        for key, (digest, name) in run.inputs.items():
            names.setdefault((key, digest), (name, run.name))
    uses = collections.Counter((key, name) for (key, _), (name, _) in names.items())
    uses.update({x for run in runs for x in run.settings.items() if x[0] not in run.inputs})

    def named(run: SavedRun) -> SavedRun:
        settings = dict(run.settings)
        for key, (digest, _) in run.inputs.items():
            name, first = names[key, digest]
            settings[key] = name if uses[key, name] == 1 else f"{name} of {first}"
        return dataclasses.replace(run, settings=settings)

    return list(map(named, runs))


def _game(run: SavedRun) -> Keys:
    """Return the game's keys that decide what a score means."""
    keys = [key for key in run.settings if key.partition(".")[0] == "env"]
    return {key: run.settings[key] for key in keys if key not in _TRAINING_AIDS}


def _games(runs: Sequence[SavedRun]) -> list[Keys]:
    """Return each run's game, with its version. A run that records none has the newest."""
    versions = [(run.summary.get("versions") or {}).get("env") for run in runs]
    newest: dict[str | None, int] = collections.defaultdict(int)
    for run, version in zip(runs, versions, strict=True):
        newest[run.settings.get("env")] = max(newest[run.settings.get("env")], version or 0)
    games = []
    for run, version in zip(runs, versions, strict=True):
        version = version or newest[run.settings.get("env")]
        games.append(_options(run) | {"version": str(version)})
    return games


def _options(run: SavedRun) -> Keys:
    """Return a run's game and its options, which are the same whichever release recorded them."""
    if not (game := run.settings.get("env", "")).startswith("jaxmarl:"):
        return _usual_options(run) | _game(run)
    # Null leaves an option to JaxMARL, as a run did that had no such key.
    given = {key: value for key, value in _game(run).items() if value != "null"}
    return ({"env.layout": "cramped_room"} if game in _KITCHENS else {}) | given


def _usual_options(run: SavedRun) -> Keys:
    """Return a built-in game's default options, since an old run does not record newer ones."""
    if (game := run.settings.get("env", "")) not in registry.GAMES:
        return {}
    options = {field.name: field.default for field in declared(registry.game_class(game))}
    options |= registry.GAMES[game].options
    spelt = {f"env.{name}": "null" if x is None else spell(x) for name, x in options.items()}
    return {key: value for key, value in spelt.items() if key not in _TRAINING_AIDS}


def _kind(run: SavedRun) -> Keys:
    """Return what a run is scored on, if not on self-play."""
    algorithm = run.settings.get("algorithm", "")
    # A user's learner is not imported here, so only its key `partners` can tell.
    kind = registry.learner_module(algorithm).Config if algorithm in registry.LEARNERS else None
    keys = kind.scored_by if kind else ("partners", "seat") * ("partners" in run.settings)
    if not keys:
        return {"score": ""}
    settings = {field.name: spell(field.default) for field in declared(kind)} | run.settings
    own = {key: settings.get(key, "none") for key in keys}
    if "partners" not in own:
        sources = [own.pop(key).replace("[", "").replace("]", "") for key in ("policy", "records")]
        about = next((x for x in sources if x not in ("none", "")), "random")
        return {"score": f"beliefs about {about}", **own}
    partners = own.pop("partners").replace("[", "").replace("]", "")
    if own.pop("population", "0") != "0":
        others = "" if partners in ("none", "") else f" and {partners}"
        size = {"population": settings["population"]}
        return {"score": f"with its own population{others}", **size, **own}
    # A learner with the keys of ppo, a user's own too, has no default partners.
    if partners in ("none", "") and "refresh" in settings:
        return {"score": ""}
    partners = "its default partners" if partners in ("none", "") else partners
    if own.get("levels", "1") == "1":
        return {"score": f"with {partners}", "seat": own["seat"]}
    return {"score": f"with its own lower levels, built on {partners}", **own}


def _methods(runs: Sequence[SavedRun], games: Sequence[str]) -> list[Keys]:
    """Return the keys that describe each run's method, including its budget."""
    own = [_departures(run) for run in runs]
    pools: dict[str, list[list[int]]] = collections.defaultdict(list)
    for i in sorted(range(len(runs)), key=lambda i: runs[i].budget.steps):
        rest = sorted(item for item in own[i].items() if item[0] not in ("steps", "minutes"))
        alike = pools[repr((games[i], rest))]
        if pool := next((x for x in alike if runs[x[0]].budget.pools_with(runs[i].budget)), None):
            pool.append(i)
        else:
            alike.append([i])
    methods = {}
    for alike in pools.values():
        described = [_with_budget([own[i] for i in x], [runs[i] for i in x]) for x in alike]
        for pool, method in zip(alike, described, strict=True):
            if described.count(method) > 1:
                method = method | {"steps": f"{runs[pool[0]].budget.steps:,.0f}"}
            taken = set[int]()
            for i in sorted(pool):
                repeats = taken & runs[i].seeds
                methods[i] = method | {"run": runs[i].name} if repeats else method
                taken |= set() if repeats else runs[i].seeds
    return [methods[i] for i in range(len(runs))]


def _with_budget(departures: Sequence[Keys], runs: Sequence[SavedRun]) -> Keys:
    """Return one description for runs whose budgets are alike, however they are spelt."""
    method = min(departures, key=lambda own: "steps" in own).copy()
    method.pop("minutes", None)
    if len(minutes := {run.budget.minutes for run in runs}) == 1 and None not in minutes:
        method.pop("steps", None)
        method["minutes"] = f"{minutes.pop():g}"
    elif method.get("steps", "").isdecimal():
        method["steps"] = short(int(method["steps"]))
    return method


def _departures(run: SavedRun) -> Keys:
    """Return a run's learner and preset, and the keys whose values depart from that preset."""
    keys = _game(run)
    own = {k: v for k, v in run.settings.items() if k not in INCIDENTAL and k not in keys}
    algorithm, preset = own.get("algorithm", ""), own.get("preset", "fast")
    file = registry.preset_file(game := run.settings.get("env", ""), algorithm)
    if algorithm not in registry.LEARNERS or preset not in preset_names(file):
        return own
    kind = registry.learner_module(algorithm).Config
    defaults = {field.name: field.default for field in declared(kind)}
    typed = defaults | {key: _typed(kind, key, own[key]) for key in own.keys() & defaults}
    own = {k: v for k, v in own.items() if k not in defaults or not ruled_out(kind, k, typed)}
    defaults |= {"keep": "last", "init": None, "minutes": None}
    for field in declared(registry.game_class(game)) if game in registry.GAMES else ():
        defaults[f"env.{field.name}"] = field.default

    def departing(given: Keys) -> Keys:
        usual = defaults | read_preset(file, preset, keys | given | {"algorithm": algorithm})
        usual |= {key: defaults[key] for key in kind.fixed}
        if usual.get("precision") == "auto":
            usual["precision"] = own.get("precision")
        alike = [
            k for k in own.keys() & usual if _typed(kind, k, own[k]) == _typed(kind, k, usual[k])
        ]
        return {key: value for key, value in own.items() if key not in alike}

    # A preset may have its own recipe for a short run, which is then no departure.
    found = departing({})
    length: Keys = {key: found[key] for key in ("steps", "minutes") if key in found}
    return departing(length) if length else found


def _typed(kind: type, key: str, value: Any) -> Any:
    """Return the value of a learner's key in its type, and that of any other key as text."""
    try:
        return read_setting(kind, key, value)
    except UserError:
        return "null" if value is None else spell(value)


def _labels(described: Sequence[Mapping[str, str]], first: str) -> list[str]:
    """Label each mapping by its value of `first`, adding the keys that vary within that value."""
    values: dict[tuple[Any, str], set[str | None]] = collections.defaultdict(set)
    keys = list(dict.fromkeys(key for own in described for key in own if key != first))
    for own in described:
        for key in keys:
            values[own.get(first), key].add(own.get(key))

    def label(own: Mapping[str, str]) -> str:
        varied = [key for key in keys if key in own and len(values[own.get(first), key]) > 1]
        return " ".join([own.get(first, "?"), *(f"{key}={own[key]}" for key in varied)])

    return list(map(label, described))
