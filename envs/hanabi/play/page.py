"""The page as one file. Its security policy lets it load nothing and run only its own script."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from .coach import Review
from .match import Match
from .snapshot import snapshot
from .value_scale import ValueScale


def replay_page(
    match: Match, adviser: str, scales: Sequence[ValueScale] = (), review: Review | None = None
) -> str:
    """Return a page that steps through a game, with the values of the policy called `adviser`.

    `scales` has one entry for each of the match's policies.
    """
    more = {"over": True, "adviser": adviser, "coach": review and review.snapshot()}
    return page(snapshot(match, None, scales) | more)


def page(game: dict[str, Any] | None = None) -> str:
    """Return the page. Without a snapshot of a `game`, it asks the server that it came from."""
    files = Path(__file__).parent
    html, css, js = ((files / f"page.{end}").read_text("utf-8") for end in ("html", "css", "js"))
    policy = f"default-src 'none'; style-src {_hash(css)}; script-src {_hash(js)}; img-src data:"
    policy += "" if game else "; connect-src 'self'"
    template = jinja2.Template(html, autoescape=True)
    return template.render(policy=policy, style=css, script=js, game=game)


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
