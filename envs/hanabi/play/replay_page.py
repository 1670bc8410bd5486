"""The page as one file, whose policy lets it load nothing and run no script but its own."""

import base64
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any

from .match import Match
from .story import story
from .units import Unit


def replay_page(match: Match, adviser: str, units: Sequence[Unit] = ()) -> str:
    """A game to step through, with all cards and the values of the policy called `adviser`.

    `units` has one entry for each of the match's policies.
    """
    return page(story(match, None, units) | {"over": True, "adviser": adviser})


def page(game: dict[str, Any] | None = None) -> str:
    """Without a `game` of its own, the page asks the server that it came from."""
    files = Path(__file__).parent
    html, css, js = ((files / f"page.{end}").read_text("utf-8") for end in ("html", "css", "js"))
    policy = f"default-src 'none'; style-src {_hash(css)}; script-src {_hash(js)}; img-src data:"
    policy += "" if game else "; connect-src 'self'"
    data = json.dumps(game).replace("<", "\\u003c")  # So that no name can end the script.
    return Template(html).substitute(policy=policy, style=css, script=js, game=data)


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
