"""The files that a run reads, and the copies that its folder keeps of them.

A run trains on, and resumes from, its copies. So it can be moved, and the originals may change.
"""

import functools
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .. import registry
from .._io.identity import digest_of, digest_of_files
from .._io.policy_file import model_files
from ..capabilities import ReadsFiles, Recorded
from ..settings import declared, each, marked
from .config_file import read_settings
from .run import Run

FOLDER = registry.INPUTS
_STAGE = re.compile(r"[a-z]+-\d+")


def copies(run: Run, home: Path) -> tuple[dict[str, Any], dict[Path, Path]]:
    """Plan the copies in the run folder `home` of what the learner's keys and `init` name.

    Returns those keys' values relative to `home`, and the original of each file that is still to
    be copied.
    """
    values, originals, home = dict[str, Any](), dict[Path, Path](), home.resolve()
    for key, value in _named(run).items():
        places = []
        for number, name in enumerate(value if isinstance(value, tuple) else (value,)):
            if (path := _found(key, name)) is None:
                places.append(name)
            elif path.is_relative_to(home):
                places.append(path.relative_to(home).as_posix())
            else:
                place = FOLDER / key / str(number) / path.name
                originals |= {
                    place.parent / file.relative_to(path.parent): file
                    for file in _files(run, key, path)
                }
                places.append(place.as_posix())
        values[key] = tuple(places) if isinstance(value, tuple) else places[0]
    return values, {copy: file for copy, file in originals.items() if home not in file.parents}


def reading_from(run: Run, home: Path, values: Mapping[str, Any]) -> Run:
    """Return `run` with the `values` that `copies` gave for `home`."""

    def spelt(name: str) -> str:
        return str(home.resolve() / name) if name and os.path.exists(home / name) else name  # noqa: PTH110

    return run.change(**{key: each(spelt, value) for key, value in values.items()})


def with_sibling_stages(run: Run, home: Path, chain: Mapping[str, Any]) -> Run:
    """Return a stage that reads the stages now beside it, even if its chain has been moved.

    `chain` holds the settings of the chain, whose own inputs are no stages.
    """
    home = home.resolve()
    given = [x for value in chain.values() for x in (value if isinstance(value, list) else [value])]

    def spelt(name: str) -> str:
        sibling = home.parent / Path(name).name
        is_stage = _STAGE.fullmatch(sibling.name) and sibling.is_dir() and sibling != home
        own = name in given or FOLDER.name in Path(name).parts[-4:]
        return str(sibling) if is_stage and not own else name

    return run.change(**{key: each(spelt, x) for key, x in _named(run, live=True).items()})


def by_content(run: Run) -> dict[str, Any]:
    """Return `run.values()`, with a digest of each input file in place of its name."""
    return run.values() | digests(run)


def digests(run: Run) -> dict[str, Any]:
    """Return the keys that name input files, each with a digest of what its files hold."""

    def digest(key: str, name: str) -> str:
        if (path := _found(key, name)) is None:
            return name
        files = _files(run, key, path)
        return digest_of({os.path.relpath(x, path): digest_of_files(x) for x in files})

    values = {key: each(functools.partial(digest, key), x) for key, x in _named(run).items()}
    if isinstance(run.env, ReadsFiles):
        options, files = run.env.file_copies()
        values |= {f"env.{name}": digest_of(files) for name in options}
    return values


def _named(run: Run, live: bool = False) -> dict[str, Any]:
    """Return the keys that name inputs. Those that are read again count only if `live`."""
    keys = (key for key in marked(run.config, "path") if live or key not in run.config.reread)
    values = {key: getattr(run.config, key) for key in keys}
    return {key: value for key, value in (values | {"init": run.settings.init}).items() if value}


def _found(key: str, name: str) -> Path | None:
    """Return where an input lies. A resolved run spells in full every path that exists."""
    path = registry.shipped_policy(name) or Path(name)
    if not (path.is_absolute() and path.exists()):
        return None
    # Resuming does not open `init`, so a received run could name any file to have it copied.
    return None if key == "init" and not model_files(path) else path


def _files(run: Run, key: str, path: Path) -> Iterator[Path]:
    """Yield the files that are read of `path`: of another run, only its policies or beliefs."""
    kind = next((x.metadata["path"] for x in declared(run.config) if x.name == key), None)
    if not path.is_dir():
        yield path
        # A file of settings may start from a run that lies beside it.
        if kind == "settings" and isinstance(init := read_settings(path).get("init"), str):
            beside = Path(os.path.abspath(path.parent / init))  # noqa: PTH100
            yield from model_files(beside) if beside.is_relative_to(path.parent) else ()
    elif kind == "records" and isinstance(run.env, Recorded):
        yield from run.env.record_files([path])
    else:
        yield from model_files(path) or filter(Path.is_file, sorted(path.rglob("*")))
