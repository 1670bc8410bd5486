import json

import jax
import jax.numpy as jnp
import numpy as np

from envs.inventory import Inventory

KEY = jax.random.key(0)


def game(nodes, edges, horizon=50, ending="continuing", **defaults):
    """`edges` are (from, to, lead time), and then any other keys."""
    links = [{"from": a, "to": b, "lead_time": time, **dict(*more)} for a, b, time, *more in edges]
    defaults = {"capacity": 100, "holding_cost": 0.5, "backlog_cost": 2.5} | defaults
    data = {"horizon": horizon, "defaults": defaults, "nodes": nodes, "edges": links}
    return Inventory(network=json.dumps(data), ending=ending)


def random_game(rng, size, horizon=20):
    nodes, edges = {}, []
    for node in range(size):
        capacity = int(rng.choice([20, 100, 10**6]))
        nodes[f"n{node}"] = {"capacity": capacity, "initial": int(rng.integers(capacity))}
        for source in {int(x) for x in rng.integers(-1, node, rng.integers(1, 5))}:
            more = {"share": int(rng.integers(1, 10**5)), "late_prob": rng.choice([0, 0.4])}
            name = f"n{source}" if source >= 0 else "outside"
            edges.append((name, f"n{node}", int(rng.integers(1, 5)), more))
    for name, node in nodes.items():
        if rng.random() < 0.4 or name not in [edge[0] for edge in edges]:
            node["demand"] = {"uniform": [0, min(node["capacity"] // 3, 10**5)]}
            node["unmet"] = rng.choice(["backlog", "lost"])
    return game(nodes, [edges[i] for i in rng.permutation(len(edges))], horizon)


def episodes(env, act, count, keep=lambda state: state.last.profit.sum()):
    """`keep` of the state after each period, as [episodes, periods, ...]."""

    def episode(key):
        def period(state, keys):
            state, _ = env.step(keys[0], state, act(keys[1]))
            return state, keep(state)

        reset_key, key = jax.random.split(key)
        return jax.lax.scan(
            period, env.reset(reset_key), jax.random.split(key, (env.max_steps, 2))
        )[1]

    return jax.device_get(jax.jit(jax.vmap(episode))(jax.random.split(KEY, count)))


def static(env, points, levels=None):
    return lambda key: env.actions_for(jnp.array([points, levels or points]).T)


def uniform(env):
    return lambda key: jax.random.uniform(key, (env.num_agents, 2), minval=-1)


def assert_mean(values, expected, slack=0.0):
    """Within five standard errors."""
    error = np.std(values) / np.sqrt(len(values))
    assert abs(np.mean(values, dtype=float) - expected) <= 5 * error + slack
