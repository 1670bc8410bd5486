"""These assertions on pytrees say which leaf is wrong, and in which game of a batch."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.typing import DTypeLike

from ..env import Box

_TOLERANCE = 1e-5  # Two compiled programs may round the same sum differently.


def expect(holds: Any, fault: str) -> None:
    """Fail with the message `fault` unless `holds`. Unlike `assert`, it survives `python -O`."""
    if not holds:
        raise AssertionError(f"{fault}.")


def expect_all(holds: Any, fault: str) -> None:
    """Fail unless every entry of bool[games, ...] `holds` is true."""
    wrong = np.argwhere(~np.asarray(holds))
    if len(wrong):
        raise AssertionError(f"{fault}, in game {wrong[0][0]}.")


def expect_within(name: str, values: np.ndarray, spec: Box) -> None:
    """Fail unless all of [games, ...] `values` are finite and within the bounds of `spec`."""
    inside = np.isfinite(values) & (values >= spec.low) & (values <= spec.high)
    expect_all(inside, f"{name} is not finite, or outside {spec}")


def expect_type(name: str, value: Any, dtype: DTypeLike, shape: tuple[int, ...]) -> None:
    """Fail unless `value` is one array of exactly this dtype and shape."""
    wanted = _type_name(jax.ShapeDtypeStruct(shape, np.dtype(dtype)))
    expect(hasattr(value, "dtype"), f"{name} is a {type(value).__name__}, not {wanted}")
    fits = value.dtype == dtype and value.shape == shape
    expect(fits, f"{name} is {_type_name(value)}, not {wanted}")


def expect_same_types(name: str, found: Any, wanted: Any) -> None:
    """Fail unless two abstract pytrees agree in structure, shapes, dtypes and weak types."""
    for leaf, a, b in _pairs(name, found, wanted):
        expect(_type_name(a) == _type_name(b), f"{leaf} is {_type_name(a)}, not {_type_name(b)}")


def expect_equal(name: str, found: Any, wanted: Any, where: Any = True) -> None:
    """Fail unless two pytrees of [games, ...] arrays agree wherever bool[games] `where` is true."""
    for leaf, a, b in _pairs(name, found, wanted):
        a, b = _on_host(a), _on_host(b)
        expect(a.shape == b.shape, f"{leaf} has shape {a.shape[1:]}, not {b.shape[1:]}")
        same = a == b
        if np.issubdtype(a.dtype, np.floating) and not same.all():
            same = np.isclose(a, b, _TOLERANCE, _TOLERANCE, equal_nan=True)
        wrong = np.argwhere((~same.T & where).T)
        if len(wrong):
            game, *index = at = tuple(int(i) for i in wrong[0])
            raise AssertionError(f"{leaf}{index or ''} is {a[at]}, not {b[at]}, in game {game}.")


def _pairs(name: str, found: Any, wanted: Any) -> Iterator[tuple[str, Any, Any]]:
    structures: list[Any] = [jax.tree.structure(found), jax.tree.structure(wanted)]
    if structures[0] != structures[1]:
        raise AssertionError(f"{name} has the structure {structures[0]}, not {structures[1]}.")
    for (path, a), b in zip(jax.tree.leaves_with_path(found), jax.tree.leaves(wanted), strict=True):
        yield name + jax.tree_util.keystr(path), a, b


def _type_name(value: Any) -> str:
    weak = "weak " if getattr(value, "weak_type", False) else ""
    return f"{weak}{value.dtype}{list(value.shape)}"


def _on_host(value: Any) -> np.ndarray:
    is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
    return np.asarray(jax.random.key_data(value) if is_key else value)
