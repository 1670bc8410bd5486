"""The `orders` command, which turns the state of a real supply network into today's orders."""

import dataclasses
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxmarl_coop import registry
from jaxmarl_coop._display.tables import as_columns
from jaxmarl_coop._io.text_file import as_csv
from jaxmarl_coop.cli.arguments import Arguments, Command
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.runner.machine import enable_compile_cache
from jaxmarl_coop.settings import setting, user_path

from ..baselines import RULES
from ..files.columns import recent_sales
from ..files.state_file import SALES_PERIODS, Today, read_state, template
from ..game import Inventory

_LEGEND = """\
Fill in the blank cells, in units, as they are before this period's goods arrive:
  stock        on hand at the node
  backlog      owed to its customers
  unshipped    ordered from this supplier, which has not shipped it yet
  due_in_1     in transit from this supplier, and arriving in this period; due_in_2 in the next
  sales_1_ago  what customers asked for in the last period, and so on, as far back as you know"""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    state: str | None = setting(None, "A CSV file or a workbook with today's state")
    template: str | None = setting(None, "A new CSV file, to which a blank state is written")
    sales: str | None = setting(
        None, "A sales file with the recent sales, if they are not in the state"
    )
    period: int | None = setting(None, "The periods of a season that are over", low=0)
    sheet: str | None = setting(None, "The sheet that holds the state")
    decimal: str | None = setting(None, "The state's decimal mark", choices=("point", "comma"))
    out: str | None = setting(None, "A new CSV file for the orders; none: one under runs/")


@Command(
    "jaxmarl-coop orders POLICY template=FILE\n"
    "jaxmarl-coop orders POLICY state=FILE [key=value ...] [--json]",
    Settings,
    passes_on="env.network",
    no_words="name a run folder, a folder that `baseline` wrote, or a policy file.",
    max_words=1,
)
def run(settings: Settings, arguments: Arguments) -> dict[str, Any]:
    """Give today's order for each link of a supply network, as a table and a CSV file.

    POLICY is a run folder, a folder that `baseline` wrote, or a policy file. The state holds each
    node's stock, backlog, goods in transit and recent sales, and template= writes a blank one.
    """
    if bool(settings.state) == bool(settings.template):
        raise UserError(
            "give either template=FILE for a blank state, or state=FILE for the orders."
        )
    # The sales that the policy trained on play no part here, so a report of them would mislead.
    logging.getLogger("jaxmarl_coop").setLevel(logging.WARNING)
    env, policy = _load(arguments.words[0], arguments.values.get("env.network"))
    if settings.template:
        for key in sorted(arguments.values.keys() - {"template", "env.network"}):
            raise UserError(f"{key}= needs state=, and has no effect on a template.")
        file = _write(user_path(settings.template), template(env.supply, not env.continuing))
        more = "\n  last_order   ordered from this supplier in the last period" * (
            not env.continuing
        )
        print(f"Saved in {file}\n{_LEGEND}{more}", file=arguments.stream)
        return {"template": str(file)}

    from jaxmarl_coop.runner.folder import RunFolder  # Not above: these import flax.

    from .ordering import decide

    period = _period(env, settings.period)
    today, notes = _today(env, settings)
    rows = decide(env, policy, today, period)
    out = user_path(settings.out or f"{RunFolder.new(None, 'orders').path}.csv")
    _write(out, rows)
    notes += _unusual_sales(env, today)
    print(as_columns(rows, left=2), *notes, f"Saved in {out}", sep="\n", file=arguments.stream)
    orders = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    return {"orders": orders, "notes": notes, "out": str(out)}


def _load(name: str, network: str | None) -> tuple[Inventory, Any]:
    """Return the game and the policy, and refuse one whose orders do not follow from a state."""
    from jaxmarl_coop.evaluation import check_seating
    from jaxmarl_coop.evaluation.players import trained

    if name in (*RULES, "baseline") and not registry.run_path(name).exists():
        rule = f" rule={name}" * (name in RULES)
        raise UserError(
            "a baseline is searched once, and then used like a trained policy. Name the folder of: "
            f"jaxmarl-coop baseline inventory env.network=FILE{rule} out=FOLDER"
        )
    enable_compile_cache()
    policy: Any = trained(name)
    if policy is None or not isinstance(env := policy.env, Inventory):
        raise UserError(f"{name} is no trained policy or baseline of the game inventory.")
    if env.model != "corrected":
        raise UserError(f"{name} was made for model=reference, whose rules fit no real business.")
    if policy.network.memory_size:
        raise UserError(
            f"{name} has a memory of earlier periods, which a state does not hold. "
            "Train one with net=mlp memory=none."
        )
    if network:
        own, env = env.supply.nodes, dataclasses.replace(env, network=network)
        if [(x.name, x.capacity) for x in own] != [(x.name, x.capacity) for x in env.supply.nodes]:
            raise UserError(f"{name} was made for other nodes or capacities than {network} has.")
        check_seating(env, [policy])
    return env, dataclasses.replace(policy, greedy=True)


def _period(env: Inventory, period: int | None) -> int:
    if env.continuing and period is not None:
        raise UserError("period= has no effect, as this policy is for a business that goes on.")
    if not env.continuing and (period is None or period >= env.max_steps):
        raise UserError(
            f"this policy is for a season of {env.max_steps} periods, and runs its stock down "
            f"towards the end. Say how many are over with period=, from 0 to {env.max_steps - 1}. "
            "For a business that goes on, train with env.ending=continuing."
        )
    return period or 0


def _today(env: Inventory, settings: Settings) -> tuple[Today, list[str]]:
    """Return the state with its recent sales, and sentences on what was read."""
    network, path = env.supply, user_path(str(settings.state))
    today, unread = read_state(path, network, not env.continuing, settings.sheet, settings.decimal)
    notes = [f"These columns of {path.name} were not read: {', '.join(unread)}."] * bool(unread)
    if settings.sales:
        if len(today.sales):
            raise UserError(f"{path} has sales too. Blank them there, or leave out sales=.")
        names = [network.name(node) for node in network.retailers]
        sales, report = recent_sales(user_path(settings.sales), names, env.source.columns)
        today, notes = today._replace(sales=sales), [report, *notes]
    if env.continuing and 0 < len(today.sales) < SALES_PERIODS // 3:
        notes.append(
            f"Any forecast rests on {len(today.sales)} of the {SALES_PERIODS} periods of sales "
            "that it could use."
        )
    return today, notes


def _unusual_sales(env: Inventory, today: Today) -> Iterator[str]:
    """Yield a sentence for each node whose sales are unlike those that the policy was made for."""
    network = env.supply
    if network.lacks_sales or not len(today.sales):
        return
    for node, recent in zip(network.retailers, today.sales[-SALES_PERIODS:].mean(0), strict=True):
        mean, variance = network.nodes[node].demand.moments()
        if abs(recent - mean) > 3 * variance**0.5 + 1:
            yield (
                f"{network.name(node)!r} has lately sold {recent:,.1f} a period, but the policy "
                f"was made for {mean:,.1f}. Check the length of a period, or train again."
            )


def _write(file: Path, rows: list[list[Any]]) -> Path:
    """Write a new CSV file. One that exists may hold a user's work, so it is never replaced."""
    if file.suffix.lower() in (".xlsx", ".xls"):
        raise UserError(f"{file} would be a CSV file, which a spreadsheet opens too. Name it .csv.")
    if file.exists():
        raise UserError(f"{file} exists already. Name a new file.")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("xb") as stream:
            stream.write(as_csv(rows))
    except OSError as error:
        raise UserError(f"cannot write {file}: {error.strerror}.") from None
    return file
