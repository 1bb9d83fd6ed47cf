"""The highest rate with under 1% of ticks late, against rtgym, with the same cart-pole in both.

A deadline is missed, on both sides, unless its tick comes within one period of it. After a stall
we run every tick that is owed, late. rtgym warns once and drops the deadlines that have passed, so
those count as missed. Its figure is that of the better of its two implementations.

Our Model takes real-time priority where it may, and rtgym asks for none. In the first row neither
has it, as for an ordinary user. Where it is allowed, a second row gives it to both.
"""

import os
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from comparison import compare
from rtgym import DEFAULT_CONFIG_DICT, RealTimeGymInterface
from runs import summary_of

import sage_sim

SECONDS = 2
RATES = [round(1000 * 2 ** (step / 2)) for step in range(12)]
# Root keeps its other rights, such as that to read the installation.
WITHOUT_PRIORITY = ["prlimit", "--rtprio=0"]
WITHOUT_PRIORITY += ["setpriv", "--bounding-set=-sys_nice"] if os.geteuid() == 0 else []
RTGYM_IDS = ("real-time-gym-v1", "real-time-gym-ts-v1")


class CartPole(RealTimeGymInterface):  # type: ignore[misc]
    def __init__(self) -> None:
        self._env, self._action = sage_sim.make("cartpole"), 0

    def send_control(self, control: Any) -> None:
        self._action = int(control[0] > 0)

    def reset(self, seed: Any = None, options: Any = None) -> tuple[list[Any], dict[str, Any]]:
        return [self._env.reset()[0].astype(np.float32)], {}

    def get_obs_rew_terminated_info(self) -> tuple[list[Any], float, bool, dict[str, Any]]:
        seen, reward, terminated, truncated, _ = self._env.step(self._action)
        if terminated or truncated:
            seen = self._env.reset()[0]
        return [seen.astype(np.float32)], reward, False, {}

    def get_observation_space(self) -> Any:
        return gymnasium.spaces.Tuple([gymnasium.spaces.Box(-np.inf, np.inf, (4,))])

    def get_action_space(self) -> Any:
        return gymnasium.spaces.Box(-1, 1, (1,))

    def get_default_action(self) -> Any:
        return np.zeros(1, np.float32)


def rtgym_late_share(env_id: str, hertz: int) -> float:
    period, ticks = 1 / hertz, hertz * SECONDS
    config = DEFAULT_CONFIG_DICT | {"interface": CartPole, "ep_max_length": 10**9}
    config |= {"time_step_duration": period, "start_obs_capture": period}
    env = gymnasium.make(env_id, config=config, disable_env_checker=True).unwrapped
    seen, _ = env.reset()
    began = time.perf_counter()
    for _ in range(ticks):
        seen = env.step(np.array([seen[0] @ [0.05, 0.2, 2, 0.5]], np.float32))[0]
    return 1 - ticks / ((time.perf_counter() - began) * hertz)


def our_late_share(prefix: list[str], hertz: int) -> float:
    clock = f"clock: {{speed: {hertz / 50}, reset: automatic}}"
    stop = f"stop: {{ticks: {hertz * SECONDS}}}"
    summary = summary_of(f"task: cartpole\n{clock}\nagents: balance\n{stop}", prefix=prefix)
    late = float(summary["late_ticks"] / summary["ticks"])
    acted = summary["agents"]["balance"]["decisions"] / summary["ticks"]
    print(f"  {hertz:,} Hz: {late:.2%} late; the agent acted on {acted:.0%} of ticks", flush=True)
    return late


def highest(late_share: Callable[[int], float]) -> float:
    """The search stops after two rates in a row fail."""
    held, failures = RATES[0] // 2, 0
    for hertz in RATES:
        held, failures = (hertz, 0) if late_share(hertz) < 0.01 else (held, failures + 1)
        if failures == 2:
            break
    return held


def rtgym_highest(policy: int) -> float:
    """Its threads inherit the policy."""
    os.sched_setscheduler(0, policy, os.sched_param(os.sched_get_priority_min(policy)))
    try:
        return max(highest(partial(rtgym_late_share, each)) for each in RTGYM_IDS)
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Time-step timed out")
    ours, ours_favoured = (
        partial(highest, partial(our_late_share, prefix)) for prefix in (WITHOUT_PRIORITY, [])
    )
    theirs, favoured = (partial(rtgym_highest, each) for each in (os.SCHED_OTHER, os.SCHED_FIFO))
    title = "highest rate held, against rtgym"
    compare(f"{title}, with no privileges", ours, theirs, "Hz", at_least=2, rounds=3)
    with suppress(PermissionError):
        compare(f"{title}, both with priority", ours_favoured, favoured, "Hz", rounds=3)
