"""Send the journal to the Controller, so that none of it is lost with a broken connection."""

from collections import deque
from collections.abc import Callable

from sage_core.control_messages import Journal
from sage_core.journal import Images, Internals, Line, Returned
from sage_core.transport import Link

# So many receipts that confirm nothing new, over so long, mean that a Journal was lost.
_STALE_RECEIPTS, _STALE_SECONDS = 8, 2.0
_BYTES_A_LINE = 2000


class JournalSender:
    """A window of numbered Journals. Each is kept until the Controller's receipt for it comes."""

    def __init__(self, link: Link, now: Callable[[], float]) -> None:
        self.sent = self.unconfirmed_lines = 0
        self.unconfirmed: deque[Journal] = deque()
        self._weights: deque[int] = deque()
        self._link, self._now = link, now
        self._note_progress()

    def send(self, time: float, lines: list[Line], rows_written: bool) -> None:
        if not self.unconfirmed:
            self._note_progress()
        self.sent += 1
        self._weights.append(_weight(lines))
        self.unconfirmed_lines += self._weights[-1]
        self.unconfirmed.append(Journal(time, lines, self.sent, rows_written))
        self._link.send(self.unconfirmed[-1])

    def confirm(self, written: int) -> None:
        self._stale_receipts += 1
        while self.unconfirmed and self.unconfirmed[0].number <= written:
            self.unconfirmed.popleft()
            self.unconfirmed_lines -= self._weights.popleft()
            self._note_progress()

    def resend_if_lost(self) -> bool:
        """A Controller that is stopped sends no receipts, so it is sent nothing twice."""
        if self._stale_receipts < _STALE_RECEIPTS or self._now() < self._resend_at:
            return False
        self._note_progress()
        for journal in list(self.unconfirmed):
            self._link.send(journal)
        return True

    def _note_progress(self) -> None:
        self._stale_receipts, self._resend_at = 0, self._now() + _STALE_SECONDS


def _weight(lines: list[Line]) -> int:
    """How many they are. One that may hold images or vectors counts as many, by its size."""
    size = 0
    for line in lines:
        if type(line) is Images:
            size += sum(map(len, line.pixels.values()))
        elif type(line) is Returned:
            size += len(line.values)
        elif type(line) is Internals:
            size += sum(len(each) for each in line.values.values() if isinstance(each, bytes))
    return 1 + len(lines) + size // _BYTES_A_LINE
