"""A network with its optimiser's state, and one gradient step on it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_coop.env import Tree
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.optimizers import make_optimizer

from .schedule import Schedule
from .spec import LearnerSpec


class Model(NamedTuple):
    """A model is a network's parameters with their optimiser's state, the same on every device."""

    params: Any
    optimizer: Any
    gradient_steps: Array  # int32[], or int32[seats] where each seat has its own network

    def apply_gradients(self, optimizer: optax.GradientTransformation, grads: Any) -> "Model":
        """Return the model after one step of `optimizer`."""
        changes, moments = optimizer.update(grads, self.optimizer, self.params)
        return Model(optax.apply_updates(self.params, changes), moments, self.gradient_steps + 1)


def new_model(spec: LearnerSpec[Any], schedule: Schedule, params: Any) -> Any:
    """Return an untrained `Model` of `params`, or None if there are none."""
    return params and Model(params, optimizer_of(spec, schedule).init(params), jnp.int32(0))


def params_of(models: Any) -> Any:
    """Replace each `Model` in a pytree by its parameters."""
    return jax.tree.map(lambda model: model.params, models, is_leaf=_is_model)


def optimizer_of(spec: LearnerSpec[Any], schedule: Schedule) -> optax.GradientTransformation:
    """Return the configured optimiser, at the learning rate that the schedule has reached."""
    config, hyper = spec.config, schedule.hyper
    return make_optimizer(
        config.optimizer,
        schedule.annealed("lr", config.lr_span),
        hyper["grad_clip"],
        config.adam_eps,
        hyper["weight_decay"],
        config.clip_each,
        spec.axis,
    )


def gradient_step(
    spec: LearnerSpec[Any], schedule: Schedule, models: Tree, loss: Callable[[Any], Any]
) -> tuple[Tree, Metrics, Any]:
    """Take one gradient step on a `Model`, or on a pytree of them, averaging over the devices.

    `loss` maps their parameters, in the same structure, to `(value, aux)`. The results are the new
    models, the metrics "loss" and "grad_norm", and `aux`.
    """
    optimizer = optimizer_of(spec, schedule)

    @jax.named_scope("optimiser")
    def move(model: Model, grads: Any) -> Model:
        if model.gradient_steps.ndim:  # Under a mixer, one learner holds the networks of all seats.
            return jax.vmap(move)(model, grads)
        return model.apply_gradients(optimizer, grads)

    with jax.named_scope("gradient"):
        (value, aux), grads = jax.value_and_grad(loss, has_aux=True)(params_of(models))
    grads = spec.axis.mean(grads)
    metrics = {"loss": value, "grad_norm": optax.tree.norm(grads)}
    return jax.tree.map(move, models, grads, is_leaf=_is_model), metrics, aux


def _is_model(node: Any) -> bool:
    return isinstance(node, Model)
