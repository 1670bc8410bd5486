"""Trial runs of a user's network, which name a fault before any training starts."""

import contextlib
import functools
import hashlib
import math
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import flax.errors
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ..errors import UserError
from ..precision import in_32_bits
from .base import Network, Outputs, Params, unroll


@in_32_bits
def feature_count(module: nn.Module, obs_shape: tuple[int, ...], name: str) -> int:
    """Return the length of the feature vector that `module` gives, or refuse any other output."""
    found = set()
    for batch in (11, 13):  # With two sizes, no other axis passes for the batch's.
        obs = jax.ShapeDtypeStruct((batch, *obs_shape), jnp.float32)
        with explained(name, obs.shape):
            output, variables = jax.eval_shape(
                lambda x: module.init_with_output(jax.random.key(0), x), obs
            )
        _check_variables(variables, name)
        if not isinstance(output, jax.ShapeDtypeStruct):
            raise UserError(
                f"net={name} must return one array of features, not a {type(output).__name__}. "
                "The learner adds the heads; to write your own, subclass Network."
            )
        found.add(output.shape[1:])
        if output.ndim != 2 or output.shape[0] != batch or not output.size or len(found) > 1:
            raise UserError(
                f"net={name} must return one feature vector for each observation, [batch, "
                f"features], but it turns {list(obs.shape)} into {list(output.shape)}. Keep the "
                "batch axis, and flatten the others into one."
            )
    return output.shape[1]


@functools.cache
@in_32_bits
def check_network(network: Network, name: str, needs_labels: bool = False) -> None:
    """Refuse a network whose outputs are misshapen, or depend on other rows of the batch."""
    rng, leading = np.random.default_rng(0), (2, 3, 5)  # time, games, seats
    obs, other = rng.integers(0, 2, (2, *leading, network.inputs)).astype(np.float32)
    other[:, 1, 1] = obs[:, 1, 1]
    with explained(name):
        like = jax.eval_shape(lambda: network.init_params(jax.random.key(0)))
    _check_variables(like, name)
    # Fresh weights could hide a fault behind a layer that starts at zero.
    params = jax.tree.map(
        lambda x: rng.standard_normal(x.shape, np.float32) / math.sqrt(math.prod(x.shape[:-1])),
        like,
    )

    def run(params: Params, obs: jax.Array) -> tuple[Outputs, Outputs]:
        memory = jnp.zeros((*leading[1:], network.memory_size))
        own: Any = memory[1, 1], None
        for step in obs[:, 1, 1]:
            own = network.apply(params, own[0], step)
        _check_outputs(network, own[1], name, needs_labels)
        batched = unroll(network, params, memory, obs, jnp.zeros(leading[:2], bool))[1]
        return own[1], jax.tree.map(lambda x: x[-1, 1, 1], batched)

    with explained(name), jax.default_matmul_precision("highest"):
        program = jax.jit(run).lower(params, obs).compile()  # This also runs within a trace.
    (alone, batched), (_, among_others) = (program(params, x) for x in (obs, other))
    if not _close(batched, among_others, 1e-4):
        raise UserError(
            f"net={name} mixes the rows of a batch: one observation's output depends on the "
            "others. Reduce and normalise over the last axes only."
        )
    if not _close(batched, alone, 0.1):
        raise UserError(
            f"net={name} gives other outputs for one observation than for the same in a batch. "
            "Count axes from the end, and in a Network create the layers in setup."
        )


@functools.cache
@in_32_bits
def code_digest(network: Network) -> str:
    """Return a digest of what a network computes, whatever its weights are."""
    params = jax.eval_shape(lambda: network.init_params(jax.random.key(0)))
    given = (jax.ShapeDtypeStruct((x,), jnp.float32) for x in (network.memory_size, network.inputs))
    return program_digest(lambda *inputs: network.apply(*inputs), params, *given)


TRACED_BY = f"jax {jax.__version__}, flax {flax.__version__}"


def program_digest(function: Callable[..., Any], *shapes: Any) -> str:
    """Digest a traced program, so that comments do not count and the code that it calls does.

    Two digests can be compared only under one `TRACED_BY`.
    """
    with jax.default_matmul_precision("highest"):
        program = jax.jit(function).trace(*shapes).lower(lowering_platforms=("cpu",)).as_text()
    return hashlib.sha256(program.encode()).hexdigest()


def _check_variables(variables: Any, name: str) -> None:
    for collection in variables.keys() - {"params"}:
        raise UserError(
            f"net={name} keeps the mutable state {collection!r}, as BatchNorm does, and a network "
            "may only have parameters. LayerNorm and GroupNorm need no state."
        )
    for dtype in {x.dtype for x in jax.tree.leaves(variables)} - {np.dtype("float32")}:
        raise UserError(f"net={name} has parameters of {dtype}, and all must be float32.")


def _check_outputs(network: Network, outputs: Any, name: str, needs_labels: bool) -> None:
    """Refuse the outputs for one observation, unless they have the shapes that learners read."""
    if not isinstance(outputs, Outputs):
        raise UserError(f"the heads of net={name} must return Outputs, not {type(outputs)}.")
    wanted = {"value": (), "advantage": (network.actions,)}
    for head, shape in (
        wanted | {"label_logits": network.label_shape} if needs_labels else wanted
    ).items():
        if (found := getattr(getattr(outputs, head), "shape", None)) != shape:
            raise UserError(
                f"for one observation, net={name} must give Outputs.{head} the shape {shape}, "
                f"not {found}."
            )


def _close(a: Outputs, b: Outputs, share: float) -> bool:
    """Say whether no two entries differ by more than `share` of the largest."""
    x, y = (np.concatenate(jax.tree.leaves(outputs), axis=None) for outputs in (a, b))
    return not np.any(abs(x - y) > share * abs(x).max())


@contextlib.contextmanager
def explained(name: str, shape: tuple[int, ...] = (), key: str = "net") -> Iterator[None]:
    """Turn an error in a user's code into a refusal that points to the line."""
    try:
        yield
    except UserError:
        raise
    except flax.errors.InvalidRngError as error:
        raise UserError(
            f"net={name} draws random numbers, as Dropout does, and a network must be a function "
            "of its observations. Leave that layer out."
        ) from error
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        own = [x for x in frames if x[0].f_globals.get("__name__") == name.partition(":")[0]]
        place = f" in line {own[-1][1]} of {own[-1][0].f_code.co_filename}" if own else ""
        given = f" on a batch of observations of the shape {list(shape)}" if shape else ""
        raise UserError(f"{key}={name} fails{given}{place}: {error}") from error
