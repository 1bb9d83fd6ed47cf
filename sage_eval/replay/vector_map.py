"""A t-SNE map (van der Maaten and Hinton, 2008) of the vectors that an agent reported."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sage_core.errors import InputError, require, suggestion
from sage_core.internals import NUMBER_BYTES
from sage_eval.replay.vector_samples import FEWEST_POINTS, Point, Sample, VectorSamples

EPISODE, OTHERS = "(episode)", "others"
_PERPLEXITY = 30
# scikit-learn advises reducing longer vectors first.
_MOST_DIMENSIONS = 50
# As many as have colours that can be told apart.
_MOST_INTERVENTIONS = 7


@dataclass(frozen=True)
class VectorMap:
    """The points in the order of time, each with a row of `places` and one of `interventions`.

    `caption` says how they were chosen.
    """

    points: list[Point]
    places: np.ndarray
    interventions: list[str]
    caption: str

    @cached_property
    def numbers(self) -> dict[str, list[float]]:
        """What a point can be coloured by, the default first. It is NaN where a point lacks it."""
        reported = dict.fromkeys(name for point in self.points for name in point.numbers)
        names = sorted(reported, key=lambda name: name != "value")
        columns = {name: [each.numbers.get(name, np.nan) for each in self.points] for name in names}
        return columns | {EPISODE: [float(each.episode) for each in self.points]}

    def colour_name(self, wanted: str | None) -> str:
        names = list(self.numbers)
        if wanted is None:
            return names[0]
        for name in (wanted, f"({wanted})"):
            if name in names:
                return name
        hint = suggestion(wanted, (name.strip("()") for name in names), "There is")
        raise InputError(f'no number "{wanted}" was reported with this vector. {hint}')

    def groups(self) -> tuple[list[str], list[int]]:
        """The commonest interventions in the order of time, and each point's place among them."""
        counts = Counter(self.interventions)
        if len(counts) <= _MOST_INTERVENTIONS:
            names = list(counts)
        else:
            common = dict(counts.most_common(_MOST_INTERVENTIONS - 1))
            names = [*(name for name in counts if name in common), OTHERS]
        places = {name: place for place, name in enumerate(names)}
        return names, [places.get(each, len(names) - 1) for each in self.interventions]


def require_tsne() -> Any:
    return require("sklearn.manifold", "tsne").TSNE


def make_map(samples: VectorSamples, sample: Sample) -> VectorMap:
    """The same sample gives the same map, on one machine and with one release of scikit-learn."""
    points = sorted(sample.points, key=lambda point: point.position)
    if len(points) < FEWEST_POINTS:
        has = f"{sample.title} has {len(points)}"
        raise InputError(f"a map needs {FEWEST_POINTS} finite vectors, and {has}")
    for before, after in zip(points, points[1:], strict=False):
        if len(before.vector) != len(after.vector):
            lengths = " and ".join(
                f"{len(each.vector) // NUMBER_BYTES} in episode {each.episode}"
                for each in (before, after)
            )
            raise InputError(f"{sample.title} has the length {lengths}. Choose with --episodes")
    vectors = np.array([np.frombuffer(point.vector, "<f8") for point in points])
    if vectors.shape[1] == 1 or (vectors == vectors[0]).all():
        raise InputError(
            f"{sample.title} is always the same, or one number, so there is nothing to map"
        )
    caption = (
        f"t-SNE of {sample.title}, with {len(points):,} of its {sample.count:,} vectors, "
        f"from episode {points[0].episode} to {points[-1].episode}."
    )
    if sample.not_finite:
        caption += f" Another {sample.not_finite:,} were not finite."
    interventions = [samples.intervention_at(point.position) for point in points]
    return VectorMap(points, _tsne(vectors), interventions, caption)


def map_for_page(samples: VectorSamples, sample: Sample) -> dict[str, Any]:
    made = make_map(samples, sample)
    names, groups = made.groups()
    return {
        "agent": sample.agent,
        "caption": made.caption,
        "places": made.places.tolist(),
        "moments": [(each.position, each.episode, each.run_tick) for each in made.points],
        "numbers": list(made.numbers.items()),
        "interventions": names,
        "groups": groups,
    }


def _tsne(vectors: np.ndarray) -> np.ndarray:
    tsne = require_tsne()(perplexity=min(_PERPLEXITY, (len(vectors) - 1) / 3), random_state=0)
    # One factor for all changes no neighbours, and brings the squares within a float32's range.
    vectors = vectors / np.abs(vectors).max()
    vectors -= vectors.mean(axis=0)
    vectors /= np.abs(vectors).max()
    pca = require("sklearn.decomposition", "tsne").PCA(_MOST_DIMENSIONS, random_state=0)
    # The order of a sum depends on the number of threads, and t-SNE magnifies its last bit.
    with require("threadpoolctl", "tsne").threadpool_limits(1):
        if min(vectors.shape) > _MOST_DIMENSIONS:
            vectors = pca.fit_transform(vectors)
        return np.asarray(tsne.fit_transform(vectors))
