"""The conversation with one page: watching a run, playing in it, or scrubbing a recording.

A page asks for each update when it has drawn the last, and is sent the newest state. So nothing
queues for a slow or hidden tab, and it costs nothing.
"""

import asyncio
import time
from typing import Any, Protocol

import msgspec
from aiohttp import WSMsgType, web

from sage_core.control_messages import Pace, Verdict
from sage_core.errors import InputError
from sage_core.transport import AGENTS, open_link
from view_node.dashboard import player, steering
from view_node.dashboard.live_run import LiveRun
from view_node.dashboard.monitors import status
from view_node.dashboard.page_updates import PageUpdates
from view_node.dashboard.recording import ReplayCursor, SeekableRecording

_LARGEST_REQUEST = 1_000_000
_PING_SECONDS = 30.0
_MOST_VERDICTS = 100
_TOO_FAST_TO_FOLLOW = 800.0


class Session(Protocol):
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
            wanted |= isinstance(asked, steering.Next | player.Next)
    finally:
        sender.cancel()
        session.close()
    return socket


class LiveSession:
    requests: Any = steering.Request

    def __init__(self, run: LiveRun) -> None:
        self._run, self._updates = run, PageUpdates()
        self._wanted = steering.Next()
        self._verdicts: list[dict[str, Any]] = []

    @property
    def period(self) -> float:
        """A world that is too fast to follow is shown less often, which leaves it the cores."""
        health = self._run.state.health
        return 1 / 4 if health and health.tick_rate > _TOO_FAST_TO_FOLLOW else 1 / 30

    def handle(self, request: steering.Request) -> None:
        if isinstance(request, steering.Next):
            self._wanted = request
        elif isinstance(request, steering.SetPace):
            self._run.outbox.append(Pace(request.paused, request.speed, request.step))
        else:
            self._inject(request)

    def _inject(self, request: steering.Typed | steering.Switch | steering.SetNoise) -> None:
        def tell(verdict: Verdict) -> None:
            told = {"control": request.control} | msgspec.structs.asdict(verdict)
            self._verdicts = [*self._verdicts[-_MOST_VERDICTS:], told]

        text = steering.entry_for(request, self._run.state.timeline.in_force())
        self._run.inject(text, steering.SOURCE, tell)

    def update(self, wanted: bool) -> dict[str, Any]:
        if not wanted:
            return {}
        state, updates, now = self._run.state, self._updates, time.monotonic()
        update = updates.sections(state, now, ("world", "timeline", "curves"))
        update |= updates.frames(state, self._wanted)
        if updates.is_due("run", now):
            update["run"] = status(state)
        if self._verdicts:
            update["verdicts"], self._verdicts = self._verdicts, []
        return update

    def close(self) -> None:
        pass


class ReplaySession:
    requests: Any = steering.Next
    period = 1 / 30

    def __init__(self, recording: SeekableRecording) -> None:
        self._recording, self._cursor = recording, ReplayCursor(recording)
        self._updates = PageUpdates()
        self._wanted = steering.Next()
        self._introduced = False

    def handle(self, request: steering.Next) -> None:
        self._wanted = request

    def update(self, wanted: bool) -> dict[str, Any]:
        if not wanted:
            return {}
        recording, updates, now = self._recording, self._updates, time.monotonic()
        self._cursor.seek(self._wanted.position)
        state = self._cursor.state
        update = updates.sections(recording.whole, now, ("curves",))
        update |= updates.sections(state, now, ("world", "timeline"))
        update |= updates.frames(state, self._wanted)
        if updates.is_due("run", now):
            update["run"] = {"state": "replay", "folder": recording.folder, "agents": []}
        if not self._introduced:
            self._introduced = True
            update["recording"] = {"frames": len(recording), "marks": recording.marks[-500:]}
        return update

    def close(self) -> None:
        pass


class PlaySession:
    """Sends the page the list of seats, and after that only what its Player senses."""

    requests: Any = player.Request
    period = 1 / 60

    def __init__(self, run: LiveRun) -> None:
        self._state, self._updates = run.state, PageUpdates()
        self._player: player.Player | None = None
        self._shown = -1
        self._trouble = ""

    def handle(self, request: player.Request) -> None:
        if isinstance(request, player.Sit):
            self._sit(request.seat)
        elif self._player and isinstance(request, player.Begin):
            self._player.begin()
        elif self._player and isinstance(request, player.Key):
            self._player.key(request.binding, request.down)

    def _sit(self, name: str) -> None:
        header, reader = self._state.header, self._state.reader
        if header is None or reader is None or (self._player and self._player.seated):
            return
        self.close()
        roles = {seat.spec.name: seat.role for seat in reader.layout.seats if seat.external}
        self._trouble = "" if name in roles else f'There is no external seat "{name[:60]}".'
        if self._trouble:
            return
        try:
            link = open_link(header.agents_address, AGENTS)
        except InputError as error:
            self._trouble = str(error)
            return
        self._player, self._shown = player.Player(link, name, reader.scene, roles[name]), -1

    def update(self, wanted: bool) -> dict[str, Any]:
        if self._player:
            self._player.poll()
        update: dict[str, Any] = {}
        if wanted and self._player and self._player.version != self._shown:
            update["player"], self._shown = self._player.view(), self._player.version
        if wanted and self._updates.is_due("run", time.monotonic()):
            now, reader = status(self._state), self._state.reader
            taken = {agent["name"] for agent in now["agents"] if agent["connected"]}
            seats = [s.spec.name for s in reader.layout.seats if s.external] if reader else None
            update["lobby"] = {
                "state": now["state"],
                "task": now["task"],
                "trouble": self._trouble,
                "seats": seats and [{"name": name, "taken": name in taken} for name in seats],
            }
        return update

    def close(self) -> None:
        if self._player:
            self._player.close()
            self._player = None
