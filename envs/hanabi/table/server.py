"""A sitting over HTTP, for the browser of this machine alone."""

import logging
import re
import socket
import threading
from collections.abc import Callable
from typing import Any

from flask import Flask, Response, abort, jsonify, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from jaxmarl_coop.errors import UserError

from .records import exports
from .replay_page import page
from .sitting import Sitting

_ADDRESS = "127.0.0.1"
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # Any port, for a tunnel.
_MAX_BODY = 1024
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def listen(sitting: Sitting, port: int) -> BaseWSGIServer:
    """A server on loopback that has not begun to serve. Port 0 takes any free one."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    try:
        own = socket.create_server((_ADDRESS, port))
    except OSError as error:
        raise UserError(f"cannot listen on port {port}: {error.strerror}. Try port=0.") from None
    with own:
        return make_server(_ADDRESS, port, application(sitting), threaded=True, fd=own.fileno())


def application(sitting: Sitting) -> Flask:
    """The routes. Every refusal is `{"error": why}`, and leaves the game as it was."""
    app, lock = Flask(__name__, static_folder=None), threading.Lock()
    app.config["MAX_CONTENT_LENGTH"] = _MAX_BODY
    app.before_request(_refuse_strangers)
    app.after_request(_harden)
    app.register_error_handler(HTTPException, lambda x: (jsonify(error=x.description), x.code))
    app.add_url_rule("/", view_func=lambda: page(), endpoint="page")
    changes: dict[str, Callable[[dict[str, Any]], None]] = {
        "move": lambda body: sitting.move(_whole(body, "move")),
        "give-up": lambda _: sitting.give_up(),
        "new": lambda _: sitting.again(),
    }

    @app.get("/api/game")
    def show() -> Response:
        with lock:
            return jsonify(sitting.story())

    @app.post("/api/<any(move, 'give-up', new):change>")
    def act(change: str) -> Response:
        if not isinstance(body := request.get_json(silent=True), dict):
            abort(400, "The request must be a JSON object, sent as application/json.")
        with lock:
            now = sitting.games, len(sitting.match.referee.moves)
            if (asked := (_whole(body, "game"), _whole(body, "turn"))) != now:
                abort(
                    409,
                    "That was for game {}, turn {}; this is game {}, turn {}.".format(*asked, *now),
                )
            try:
                changes[change](body)
            except UserError as error:
                abort(400, f"Not allowed: {error}.")
            except OSError as error:
                abort(500, f"The game is over, but could not be saved ({error}). Download it here.")
            return jsonify(sitting.story())

    @app.get("/export/game<end>")
    def export(end: str) -> Response:
        with lock:
            if not sitting.match.over:
                abort(409, "An export shows the deck, so it waits for the end of the game.")
            content = exports(sitting.match.record).get(end) or abort(404)
            name = {"Content-Disposition": f"attachment; filename=game-{sitting.games}{end}"}
            return Response(content, headers=name, mimetype="application/json")

    return app


def _refuse_strangers() -> None:
    """Another site may send requests here, or point a name of its own at this address."""
    if not _OWN_HOST.fullmatch(host := request.headers.get("Host", "").lower()):
        abort(403, "This page answers only to 127.0.0.1 and localhost.")
    own = request.headers.get("Origin", f"http://{host}") == f"http://{host}"
    if not own or request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        abort(403, "Requests from another origin are refused. Type the address into the browser.")


def _harden(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _whole(body: dict[str, Any], name: str) -> int:
    if type(body.get(name)) is not int:
        abort(400, f"The request needs a whole number as {name!r}.")
    return body[name]
