"""The one way of thinning a curve of returns."""

import math

from msgspec import Struct

MAX_POINTS = 600
RECENT = 10


class Bucket(Struct, array_like=True):
    """The returns of some neighbouring episodes, from `first` to `last`, as one point."""

    first: int
    last: int
    count: int
    total: float
    low: float
    high: float

    @property
    def episode(self) -> float:
        return (self.first + self.last) / 2

    @property
    def mean(self) -> float:
        return self.total / self.count

    def merged(self, later: "Bucket") -> "Bucket":
        count, total = self.count + later.count, self.total + later.total
        low, high = min(self.low, later.low), max(self.high, later.high)
        return Bucket(self.first, later.last, count, total, low, high)


class ReturnCurve(Struct):
    """One agent's returns, in bounded memory. No episode is skipped, so means and extremes hold.

    Each point covers `width` episodes, which doubles as the run grows. `recent` is the last few
    returns as they were, and `count` and `total` are of them all.
    """

    width: int = 1
    points: list[Bucket] = []
    recent: list[float] = []
    count: int = 0
    total: float = 0.0

    def add(self, episode: int, score: float) -> None:
        self.count += 1
        self.total += score
        self.recent.append(score)
        del self.recent[:-RECENT]
        if math.isfinite(score):
            self._append(Bucket(episode, episode, 1, score, score, score))
        if len(self.points) > MAX_POINTS:
            thin = self.thinned(MAX_POINTS)
            self.width, self.points = thin.width, thin.points

    @property
    def mean(self) -> float:
        return self.total / self.count

    @property
    def recent_mean(self) -> float:
        return sum(self.recent) / len(self.recent)

    def thinned(self, most_points: int) -> "ReturnCurve":
        """The same curve with no more than this many points, which is at least 1."""
        curve = self
        while len(curve.points) > most_points:
            wider = ReturnCurve(2 * curve.width, [], list(curve.recent), curve.count, curve.total)
            for point in curve.points:
                wider._append(point)
            curve = wider
        return curve

    def _append(self, point: Bucket) -> None:
        points = self.points
        if points and points[-1].first // self.width == point.first // self.width:
            points[-1] = points[-1].merged(point)
        else:
            points.append(point)
