"""A sitting over HTTP, for whoever has its secret address on this machine."""

import logging
import re
import secrets
import socket
from collections.abc import Callable
from typing import Any

from flask import Flask, Response, abort, jsonify, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from jaxmarl_coop.errors import UserError

from .replay_page import page
from .sitting import Sitting

_ADDRESS = "127.0.0.1"
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # Any port, for a tunnel.
_MAX_BODY = 1024
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def listen(sitting: Sitting, port: int) -> tuple[BaseWSGIServer, str]:
    """A server on loopback that has not begun to serve, and its address. Port 0 takes any."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    try:
        own = socket.create_server((_ADDRESS, port))
    except OSError as error:
        raise UserError(f"cannot listen on port {port}: {error.strerror}. Try port=0.") from None
    token = secrets.token_hex(16)
    with own:
        app = application(sitting, token)
        server = make_server(_ADDRESS, port, app, threaded=True, fd=own.fileno())
    return server, f"http://{_ADDRESS}:{server.port}/?token={token}"


def application(sitting: Sitting, token: str) -> Flask:
    """The routes, each of which needs `?token=`. A refusal leaves the game as it was.

    The token is never put in a cookie, which a browser would also send to other users' ports.
    """
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _MAX_BODY
    app.before_request(lambda: _refuse_strangers(token))
    app.after_request(_harden)
    app.register_error_handler(HTTPException, _refusal)
    app.add_url_rule("/", view_func=lambda: page(), endpoint="page")
    changes: dict[str, Callable[[dict[str, Any]], None]] = {
        "move": lambda body: sitting.move(_whole(body, "move")),
        "give-up": lambda _: sitting.give_up(),
        "new": lambda _: sitting.again(),
    }

    @app.get("/api/game")
    def show() -> Response:
        with sitting.lock:
            return jsonify(sitting.story())

    @app.post("/api/<any(move, 'give-up', new):change>")
    def act(change: str) -> Response:
        if not isinstance(body := request.get_json(silent=True), dict):
            abort(400, "The request must be a JSON object, sent as application/json.")
        with sitting.lock:
            now = sitting.games, len(sitting.match.referee.moves)
            if (_whole(body, "game"), _whole(body, "turn")) != now:
                abort(409, "The table had changed, perhaps in another tab, so nothing was done.")
            try:
                changes[change](body)
            except UserError as error:
                abort(400, f"Not allowed: {error}.")
            return jsonify(sitting.story())

    return app


def _refuse_strangers(token: str) -> None:
    """Every user of the machine can reach loopback, and so can every site that a browser shows."""
    if not _OWN_HOST.fullmatch(host := request.headers.get("Host", "").lower()):
        abort(403, "This page answers only to 127.0.0.1 and localhost.")
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        abort(403, "Requests from another origin are refused.")
    if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
        abort(403, "Open the whole address that `jaxmarl-coop play` printed, with its token.")


def _refusal(error: HTTPException) -> Response:
    """Plain text, which reads well both in the page's banner and in an empty tab."""
    return Response(error.description, error.code, mimetype="text/plain")


def _harden(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _whole(body: dict[str, Any], name: str) -> int:
    if type(body.get(name)) is not int:
        abort(400, f"The request needs a whole number as {name!r}.")
    return body[name]
