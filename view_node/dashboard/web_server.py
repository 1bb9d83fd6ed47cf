"""A web server on a thread of its own, with the routes that every dashboard has."""

import asyncio
import threading
from collections.abc import Callable
from pathlib import Path

import jinja2
from aiohttp import web
from aiohttp.typedefs import Handler

from view_node.dashboard.access import AccessControl, Endpoint, add_headers
from view_node.dashboard.websocket import Session, serve_websocket

_STATIC = Path(__file__).parent / "static"
_PAGES = jinja2.Environment(loader=jinja2.PackageLoader("view_node", "dashboard"), autoescape=True)
_CLOSING_SECONDS = 2.0


class WebServer:
    """The pages and their WebSockets. It listens from the start, and answers once `open`."""

    def __init__(self, where: str, home: str = "watch.html") -> None:
        self._listener = Endpoint.parse(where).bind()
        self.access = AccessControl(*self._listener.getsockname()[:2])
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._serve, name="dashboard", daemon=True)
        self._closing = asyncio.Event()
        self._open_sockets = 0
        self._app = web.Application(middlewares=[self.access.admit])
        self._app.on_response_prepare.append(add_headers)
        self.page("/", home)
        self._app.router.add_static("/static", _STATIC)

    def route(self, path: str, handler: Handler) -> None:
        self._app.router.add_get(path, handler)

    def page(self, path: str, file: str) -> None:
        async def handler(request: web.Request) -> web.StreamResponse:
            return web.Response(text=_PAGES.get_template(file).render(), content_type="text/html")

        self.route(path, handler)

    def websocket(self, path: str, new_session: Callable[[], Session]) -> None:
        async def handler(request: web.Request) -> web.StreamResponse:
            self._open_sockets += 1
            try:
                return await serve_websocket(request, new_session(), self._closing)
            finally:
                self._open_sockets -= 1

        self.route(path, handler)

    def open(self) -> None:
        self._thread.start()

    def call(self, function: Callable[..., object], *arguments: object) -> None:
        """Have the server's thread make this call, soon."""
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(function, *arguments)

    def close(self) -> None:
        """Each open page is first sent the latest state."""
        if self._thread.is_alive():
            self.call(self._closing.set)
            self._thread.join()
        self._loop.close()
        self._listener.close()

    def _serve(self) -> None:
        self._loop.run_until_complete(self._answer())

    async def _answer(self) -> None:
        runner = web.AppRunner(self._app, access_log=None, shutdown_timeout=0.2)
        await runner.setup()
        await web.SockSite(runner, self._listener).start()
        await self._closing.wait()
        deadline = self._loop.time() + _CLOSING_SECONDS
        while self._open_sockets and self._loop.time() < deadline:
            await asyncio.sleep(0.02)
        await runner.cleanup()
