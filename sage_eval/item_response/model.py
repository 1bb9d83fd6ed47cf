"""The two-parameter logistic model, for few subjects who answer each item many times.

A subject passes with probability 1 / (1 + exp(-discrimination · (ability - difficulty))). The
posterior is sampled, under weak priors, since a handful of agents is far from where maximum
likelihood holds. Libraries assume the opposite case: many subjects, and one answer each.
The scale has no zero or unit of its own, so abilities are given mean 0 and deviation 1.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sage_core.errors import InputError
from sage_eval.statistics import CONFIDENCE, Estimate

FEWEST_SUBJECTS = FEWEST_ITEMS = 3
ANSWERS_A_PARAMETER = 5
# The priors' deviations, about 0: of ability, of log discrimination, and of an item's log-odds
# for a subject of ability 0.
_ABILITY, _LOG_SLOPE, _EASE = 1.0, 1.0, 3.0
_CHAINS, _WARM_UP, _DRAWS, _THINNING = 16, 500, 150, 4


@dataclass(frozen=True)
class Fit:
    """The fitted abilities, difficulties and discriminations.

    Posterior medians with 95% intervals. An item that all passed, or none, has None.
    """

    abilities: list[Estimate]
    difficulties: list[Estimate | None]
    discriminations: list[Estimate | None]


def fit(passed: ArrayLike, asked: ArrayLike) -> Fit:
    """Both are counts, with a row for each subject and a column for each item.

    Data too thin to fit is refused with an InputError. The same data always gives the same fit.
    """
    right = np.asarray(passed, dtype=float)
    total = np.broadcast_to(np.asarray(asked, dtype=float), right.shape)
    if right.ndim != 2 or not np.all((right >= 0) & (right <= total)):
        raise InputError("passed must be a table of counts, each from 0 to the number asked")
    telling = (right.sum(axis=0) > 0) & (right.sum(axis=0) < total.sum(axis=0))
    right, total = right[:, telling], total[:, telling]
    _refuse_thin(total)
    ability, log_slope, ease = _sample(right, total)
    centre, unit = ability.mean(axis=1, keepdims=True), ability.std(axis=1, keepdims=True)
    slope, by_item = np.exp(log_slope), total.sum(axis=0)

    def in_place(draws: np.ndarray) -> list[Estimate | None]:
        estimates = iter(_estimates(draws, by_item))
        return [next(estimates) if kept else None for kept in telling]

    return Fit(
        _estimates((ability - centre) / unit, total.sum(axis=1)),
        in_place((-ease / slope - centre) / unit),
        in_place(slope * unit),
    )


def _refuse_thin(total: np.ndarray) -> None:
    subjects, items = total.shape
    needed = ANSWERS_A_PARAMETER * (subjects + 2 * items)
    if subjects < FEWEST_SUBJECTS:
        cause = f"it takes {FEWEST_SUBJECTS} agents, and there are {subjects}"
    elif items < FEWEST_ITEMS:
        cause = f"it takes {FEWEST_ITEMS} conditions of mixed results, and there are {items}"
    elif not total.sum(axis=1).all():
        cause = "an agent has no trial in any condition that tells agents apart"
    elif total.sum() < needed:
        cause = f"it takes {needed} trials in those conditions, and there are {total.sum():.0f}"
    else:
        return
    raise InputError(f"too little data for an item response fit: {cause}")


def _sample(right: np.ndarray, total: np.ndarray) -> list[np.ndarray]:
    """Metropolis within Gibbs, with every chain and every subject or item moved at once."""
    random = np.random.default_rng(0)
    pooled = (right.sum(axis=1) + 0.5) / (total.sum(axis=1) + 1)
    odds = np.log(pooled / (1 - pooled))
    items = (_CHAINS, right.shape[1])
    start = (odds - odds.mean()) / max(odds.std(), 0.1)
    state = [
        start + random.normal(0, 0.3, (_CHAINS, len(start))),
        *random.normal(0, 0.5, (2, *items)),
    ]
    steps = [np.full(part.shape[1], 0.5) for part in state]

    def likelihood(ability: np.ndarray, log_slope: np.ndarray, ease: np.ndarray) -> np.ndarray:
        logit = ability[:, :, None] * np.exp(log_slope)[:, None, :] + ease[:, None, :]
        return np.asarray(right * logit - total * np.logaddexp(0, logit))

    cells, kept = likelihood(*state), []
    for sweep in range(_WARM_UP + _DRAWS * _THINNING):
        for part, prior in enumerate((_ABILITY, _LOG_SLOPE, _EASE)):
            over, old = 2 if part == 0 else 1, state[part]
            new = old + steps[part] * random.standard_normal(old.shape)
            proposed = likelihood(*[new if each is old else each for each in state])
            gain = (proposed - cells).sum(axis=over) + (old**2 - new**2) / (2 * prior**2)
            taken = gain > -random.standard_exponential(old.shape)
            state[part] = np.where(taken, new, old)
            cells = np.where(np.expand_dims(taken, over), proposed, cells)
            if sweep < _WARM_UP:
                steps[part] *= np.exp(0.1 * (taken.mean(axis=0) - 0.44))
        state = _rescaled(state, random)
        if sweep >= _WARM_UP and sweep % _THINNING == 0:
            kept.append(state[:])
    return [np.concatenate(draws) for draws in zip(*kept, strict=True)]


def _rescaled(state: list[np.ndarray], random: np.random.Generator) -> list[np.ndarray]:
    """Shift and stretch the whole scale, which changes no probability. One parameter at a time,
    the chains would hardly move this way."""
    ability, log_slope, ease = state
    shape, size = (_CHAINS, 1), 1 / np.sqrt(ability.shape[1] + ease.shape[1])
    shift, stretch = random.normal(0, size, (2, *shape))
    slope = np.exp(log_slope)
    # Half of the shift on each side of the stretch makes the move its own reverse.
    moved = [
        (ability + shift / 2) * np.exp(stretch) + shift / 2,
        log_slope - stretch,
        ease - slope * shift / 2 * (1 + np.exp(-stretch)),
    ]
    gain = ability.shape[1] * stretch
    for old, new, prior in zip(state, moved, (_ABILITY, _LOG_SLOPE, _EASE), strict=True):
        gain = gain + (old**2 - new**2).sum(axis=1, keepdims=True) / (2 * prior**2)
    taken = gain > -random.standard_exponential(shape)
    return [np.where(taken, new, old) for old, new in zip(state, moved, strict=True)]


def _estimates(draws: np.ndarray, answers: np.ndarray) -> list[Estimate]:
    ends = np.quantile(draws, [0.5, (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
    rows = zip(*ends.tolist(), answers, strict=True)
    return [Estimate(value, low, high, int(n)) for value, low, high, n in rows]
