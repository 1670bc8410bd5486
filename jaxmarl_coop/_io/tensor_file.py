"""Saving and loading pytrees as safetensors files with a versioned JSON header and a checksum."""

import contextlib
import json
import os
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import safetensors
import safetensors.numpy

from ..errors import UserError

_PARTIAL = ".partial"
_HEADER = "jaxmarl_coop"


def write_atomically(path: Path, content: bytes | Callable[[Path], object]) -> None:
    """Write a file so that it holds all of its old content or all of the new if the process dies.

    `content` is the bytes, or a function that writes them to the path that it is given.
    """
    partial = path.with_name(path.name + _PARTIAL)
    try:
        partial.write_bytes(b"" if callable(content) else content)
        if callable(content):
            mode = partial.stat().st_mode  # A writer may put a private file of its own in place.
            content(partial)
            partial.chmod(mode)
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def leftovers(folder: Path) -> list[Path]:
    """Return the half-written files that we or safetensors left in `folder` when killed."""
    return [*folder.glob(f"*{_PARTIAL}"), *folder.glob(".tmp??????")]


def save_tree(path: Path, tree: Any, kind: str, version: int, header: Mapping[str, Any]) -> None:
    """Save the leaves of `tree`, each named by its path in the tree, together with `header`."""
    # The writer scrambles an array that is not in C order.
    arrays = {name: np.asarray(_raw(leaf), order="C") for name, leaf in named_leaves(tree).items()}
    facts = {"kind": kind, "format_version": version, **header}
    total = zlib.crc32(json.dumps(facts).encode())
    for name in sorted(arrays):
        total = _add_to_checksum(total, arrays[name])
    metadata = {_HEADER: json.dumps(facts | {"checksum": total})}
    try:
        write_atomically(path, lambda file: safetensors.numpy.save_file(arrays, file, metadata))
    except safetensors.SafetensorError as error:
        raise OSError(f"cannot write {path}: {error}") from error


def load_header(path: Path, kind: str, newest: int) -> dict[str, Any]:
    """Return a file's header without reading its arrays, and so without testing its checksum."""
    with _opened(path, kind, newest) as (header, _):
        return header


def load_arrays(
    path: Path, kind: str, newest: int, rows: Callable[[int], slice] | None = None
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the header and arrays of a file that `save_tree` wrote in a version up to `newest`.

    `rows` maps the length of an array's first axis to the slice of it that is kept.
    """
    with _opened(path, kind, newest) as (header, file):
        stored, arrays = header.pop("checksum", None), {}
        total = zlib.crc32(json.dumps(header).encode())
        for name in sorted(file.keys()):
            total = _add_to_checksum(total, array := file.get_tensor(name))
            arrays[name] = array if rows is None else array[rows(len(array))].copy()
    if stored != total:
        raise UserError(f"{path} is damaged: its content does not match its checksum.")
    return header, arrays


def restore_tree(path: Path, arrays: Mapping[str, np.ndarray], like: Any) -> Any:
    """Return `arrays` in the structure of `like`, and refuse a missing, extra or misshapen one."""
    wanted = named_leaves(like)
    for name in sorted(wanted.keys() ^ arrays.keys()):
        fault = "lacks the array" if name in wanted else "has the unexpected array"
        raise UserError(f"{path} does not fit these settings: it {fault} {name}.")
    leaves = []
    for name, leaf in wanted.items():
        array, raw = arrays[name], jax.eval_shape(_raw, leaf) if _is_key(leaf) else leaf
        if (array.shape, array.dtype) != (raw.shape, raw.dtype):
            raise UserError(
                f"{path} does not fit these settings: {name} is {array.dtype}{list(array.shape)}, "
                f"not {raw.dtype}{list(raw.shape)}."
            )
        leaves.append(jax.random.wrap_key_data(jnp.asarray(array)) if _is_key(leaf) else array)
    return jax.tree.unflatten(jax.tree.structure(like), leaves)


@contextlib.contextmanager
def _opened(path: Path, kind: str, newest: int) -> Iterator[tuple[dict[str, Any], Any]]:
    if not path.is_file():
        raise UserError(f"there is no {kind} at {path}.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get(_HEADER, "{}"))
            if not isinstance(header, dict) or header.get("kind") != kind:
                raise UserError(f"{path} is not a {kind} file of jaxmarl_coop.")
            if header["format_version"] > newest:
                raise UserError(
                    f"{path} has format version {header['format_version']}, and this release "
                    f"reads up to {newest}. Upgrade jaxmarl_coop."
                )
            yield header, file
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged, or is not a {kind} file: {error}.") from error


def named_leaves(tree: Any) -> dict[str, Any]:
    """Return the leaves of `tree` by the names that a file gives them."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _raw(leaf: Any) -> Any:
    return jax.random.key_data(leaf) if _is_key(leaf) else leaf


def _add_to_checksum(total: int, array: np.ndarray) -> int:
    return zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
