"""One page's WebSocket.

A page asks for each update when it has drawn the last, and is sent the newest state. So nothing
queues for a slow or hidden tab, and it costs nothing.
"""

import asyncio
from typing import Any, Protocol

import msgspec
from aiohttp import WSMsgType, web

from view_node.dashboard import player, steering

_LARGEST_REQUEST = 1_000_000
_PING_SECONDS = 30.0


class Session(Protocol):
    """What the server does for one open page. `requests` is the type of what the page sends."""

    requests: Any

    @property
    def period(self) -> float:
        """The least time between updates, in seconds."""

    def handle(self, request: Any) -> None: ...

    def update(self, wanted: bool) -> dict[str, Any]:
        """Called every period. Unless an update is wanted, the result is empty."""

    def close(self) -> None: ...


async def serve_websocket(
    request: web.Request, session: Session, closing: asyncio.Event
) -> web.WebSocketResponse:
    socket = web.WebSocketResponse(
        max_msg_size=_LARGEST_REQUEST, compress=False, heartbeat=_PING_SECONDS, timeout=1.0
    )
    await socket.prepare(request)
    decode = msgspec.json.Decoder(session.requests).decode
    wanted = False

    async def send_updates() -> None:
        nonlocal wanted
        try:
            while not socket.closed:
                last = closing.is_set()
                if last:
                    # Long enough for every section to fall due, so that the page has the end.
                    await asyncio.sleep(0.5)
                if update := session.update(wanted or last):
                    wanted = False
                    await socket.send_str(msgspec.json.encode(update).decode())
                if last:
                    return
                await asyncio.sleep(session.period)
        except ConnectionError:
            pass
        finally:
            await socket.close()

    sender = asyncio.create_task(send_updates())
    try:
        async for message in socket:
            if message.type is not WSMsgType.TEXT:
                break
            try:
                asked = decode(message.data)
            except msgspec.MsgspecError as error:
                await socket.send_json({"error": str(error)[:200]})
                continue
            session.handle(asked)
            wanted |= isinstance(asked, steering.NextUpdate | player.Next)
    finally:
        sender.cancel()
        session.close()
    return socket
