"""The web server of `play`. It answers only on loopback, and only at its secret address."""

import logging
import secrets
import socket
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException, SecurityError
from werkzeug.serving import BaseWSGIServer, make_server

from jaxmarl_coop.errors import UserError

from .page import page
from .series import Series

_ADDRESS = "127.0.0.1"
_CONFIG = {"MAX_CONTENT_LENGTH": 1024, "TRUSTED_HOSTS": [_ADDRESS, "localhost"]}
_WRONG_HOST = "This page answers only to 127.0.0.1 and localhost."
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def listen(series: Series, port: int) -> tuple[BaseWSGIServer, str]:
    """Return a server that has not begun to serve, and its address. Port 0 takes any free port."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    try:  # Werkzeug would exit the process if the port were taken.
        own = socket.create_server((_ADDRESS, port))
    except OSError as error:
        raise UserError(f"cannot listen on port {port}: {error.strerror}. Try port=0.") from None
    token = secrets.token_hex(16)
    with own:
        app = application(series, token)
        server = make_server(_ADDRESS, port, app, threaded=True, fd=own.fileno())
    return server, f"http://{_ADDRESS}:{server.port}/?token={token}"


def application(series: Series, token: str) -> Flask:
    """Return the app, in which every route needs `?token=`. A refusal leaves the game as it was.

    The token is never put in a cookie, which a browser would also send to other users' ports.
    """
    app = Flask(__name__, static_folder=None)
    app.config.update(_CONFIG)
    app.after_request(_harden)
    app.add_url_rule("/", view_func=page)
    # Refusals are plain text, which reads well both in the page's banner and in an empty tab.
    app.register_error_handler(HTTPException, lambda error: _text(error.description, error.code))
    app.register_error_handler(SecurityError, lambda _: _text(_WRONG_HOST, 403))
    app.register_error_handler(UserError, lambda error: _text(f"Not allowed: {error}.", 400))

    @app.before_request
    def refuse_strangers() -> None:
        """Every user of the machine can reach loopback, and so can every site in a browser."""
        own = f"http://{request.host}"  # Flask refuses any host that is not trusted.
        if request.origin not in (None, own):
            abort(403, "Requests from another origin are refused.")
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "Open the whole address that `jaxmarl-coop play` printed, with its token.")

    @app.get("/api/game")
    def show() -> dict[str, Any]:
        with series.lock:
            return series.snapshot()

    @app.get("/api/coach")
    def coaching() -> dict[str, Any]:
        with series.lock:
            return series.coaching()

    @app.post("/api/<any(move, 'give-up', new):change>")
    def act(change: str) -> dict[str, Any]:
        if not isinstance(body := request.get_json(silent=True), dict):
            abort(400, "The request must be a JSON object, sent as application/json.")
        with series.lock:
            now = series.games, len(series.match.referee.moves)
            if (_whole(body, "game"), _whole(body, "turn")) != now:
                abort(409, "The table had changed, perhaps in another tab, so nothing was done.")
            if change == "move":
                series.move(_whole(body, "move"))
            elif change == "give-up":
                series.give_up()
            else:
                series.again()
            return series.snapshot()

    return app


def _text(message: str, status: int) -> Response:
    return Response(message, status, mimetype="text/plain")


def _harden(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _whole(body: dict[str, Any], name: str) -> int:
    if type(body.get(name)) is not int:
        abort(400, f"The request needs a whole number as {name!r}.")
    return body[name]
