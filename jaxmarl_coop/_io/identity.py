"""Whether two files, policies or games are the same, by what they hold and not by their names."""

import dataclasses
import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ..env import Env
from ..errors import UserError
from ..network_policy import NetworkPolicy
from ..networks import describe_network
from ..networks.checks import code_digest


def digest_of_files(path: str | os.PathLike[str]) -> str:
    """Return a digest of a file's bytes, or of all files in a folder with their names inside it."""
    path = Path(path)
    try:
        if not path.is_dir():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        files = filter(Path.is_file, path.rglob("*"))
        return digest_of({x.relative_to(path).as_posix(): digest_of_files(x) for x in files})
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}.") from None


def digest_of_policy(policy: Any) -> str:
    """Return a digest of a policy's or a belief's class, weights and settings of play.

    The options of the game that it was made for are left out: it plays the game it is seated at.
    """
    held = _attributes(policy, compared=False)  # `==` often leaves arrays out.
    own = {name: x for name, x in held.items() if not isinstance(x, Env)}
    own["view"] = policy.view or (policy.env.default_view if hasattr(policy, "env") else None)
    if isinstance(policy, NetworkPolicy):
        own["network"] = describe_network(policy.network)
        if ":" in own["network"]["net"]:  # A user's class may be edited and keep its name.
            own["code"] = code_digest(policy.network)
    if own.get("greedy"):
        own.pop("temperature", None)
    return digest_of([type(policy).__qualname__, own])


def digest_of(value: Any) -> str:
    """Return a digest of arrays and plain values, in dictionaries, sequences and dataclasses.

    As with `==`, the order of a dictionary and a field with `compare=False` do not count.
    """
    digest = hashlib.sha256()
    for part in _parts(value):
        digest.update(len(part).to_bytes(8) + part)
    return digest.hexdigest()


def _parts(value: Any) -> Iterator[bytes]:
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        yield from _parts(jax.random.key_data(value))
    elif isinstance(value, np.ndarray | jax.Array):
        yield f"{value.dtype}{value.shape}".encode()
        yield value.tobytes()
    elif dataclasses.is_dataclass(value):
        yield from _parts([type(value).__qualname__, _attributes(value)])
    elif isinstance(value, Mapping):
        yield from _parts([(key, value[key]) for key in sorted(value, key=repr)])
    elif isinstance(value, list | tuple):
        yield f"{len(value)} items".encode()
        for item in value:
            yield from _parts(item)
    else:
        yield repr(value).encode()


def _attributes(record: Any, compared: bool = True) -> dict[str, Any]:
    if not dataclasses.is_dataclass(record):
        return dict(vars(record))
    fields = [field.name for field in dataclasses.fields(record) if field.compare or not compared]
    return {name: getattr(record, name) for name in fields}
