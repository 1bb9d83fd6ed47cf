"""Each fault has the statistics or the step response that it states, and moves no other draw."""

import math
from itertools import groupby

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import sage_sim
from agent_sdk import InputError
from sage_core.phrases import describe
from sage_core.schema.entry import Entry

TASK = {
    "dt": 0.02,
    "variables": {
        "u": {"manipulable": {"range": [-2, 2]}},
        "gear": {"manipulable": {"choices": [0, 1, 5]}},
        "t": {"next": "t + 1", "observable": True},
        "twice": {"value": "2 * t", "observable": True},
        "lap": {"value": "floor(t / 2)", "observable": True},
        "level": {"init": 0.5, "next": 0.5, "range": [0, 4], "observable": True},
        "cell": {"value": "floor(level)", "range": [0, 3], "observable": True},
        "top": {"value": "gear == 5"},
        "gust": {"next": "normal(0, 1)"},
    },
    "reward": 1,
}
T, TWICE, LAP, LEVEL, CELL = range(5)


class Trace:
    """One episode under a schedule, as arrays with a row for each tick."""

    def __init__(self, *schedule, ticks=6, u=lambda tick: 1.0, gear=lambda tick: 0):
        self.env = env = sage_sim.make({"task": TASK, "schedule": list(schedule)})
        env.reset(seed=3)
        rows, seat = [], env._seat
        for tick in range(1, ticks + 1):
            env.send({"u": u(tick), "gear": gear(tick)})
            state = env.state
            true = [state[name] for name in ("u", "gear", "gust")]
            rows.append([*true, seat.feedback, seat.age, *seat.sensed])
        self.u, self.gear, self.gust, self.told, self.age, *self.sensed = np.array(rows).T
        self.lag, self.score = np.arange(1, ticks + 1) - self.sensed[T], seat.score


def runs_of(flags):
    return [len(list(run)) for flag, run in groupby(flags) if flag]


def test_a_delay_between_ticks_interpolates_what_is_continuous_and_the_rest_waits():
    trace = Trace({"delay": {"time": "30 ms"}})
    assert trace.sensed[T].tolist() == [0, 0.5, 1.5, 2.5, 3.5, 4.5]
    assert trace.sensed[LAP].tolist() == [0, 0, 0, 1, 1, 2]
    assert trace.age == pytest.approx([0.02] + [0.04] * 5)
    assert Trace({"delay": {"time": "30 ms", "variables": "t"}}).age[-1] == pytest.approx(0.03)


@pytest.mark.parametrize("way", [1, -1])
def test_a_delay_takes_an_angle_the_shorter_way_round(way):
    seen = {"value": f"({way} * (2.5 + tick / 2) + pi) % (2 * pi) - pi", "observable": True}
    variables = {"yaw": seen | {"unit": "rad", "range": [-math.pi, math.pi]}, "saw": seen}
    experiment = {"task": {"variables": variables}, "schedule": [{"delay": {"time": "30 ms"}}]}
    one, many = sage_sim.make(experiment), sage_sim.make_vec(experiment, 1, target="numpy")
    one.reset()
    many.reset()
    sensed = np.array([[one.step(0)[0], many.step([0])[0][0]] for _ in range(4)]) * way
    for yaw, saw in sensed.transpose(1, 2, 0):
        assert yaw == pytest.approx([2.5, 2.75, 3.25 - math.tau, 3.75 - math.tau])
        assert saw[2] == pytest.approx(3.25 - math.pi)


def test_ranges_take_a_whole_vector_and_refuse_an_unknown_name():
    def binned(ranges):
        task = {"variables": {"w": {"init": [1, 7], "observable": True}}}
        schedule = [{"discretize": {"bins": 2, "ranges": ranges}}]
        return sage_sim.make({"task": task, "schedule": schedule}).reset()[0].tolist()

    assert binned({"w": [0, 8]}) == [2, 6]
    assert binned({"w": [0, 8], "w[1]": [0, 40]}) == [2, 10]
    with pytest.raises(InputError, match='no variable "ww"'):
        binned({"ww": [0, 8]})


def test_an_action_delay_between_ticks_has_its_step_response():
    trace = Trace({"delay": {"channel": "action", "time": "25 ms"}}, gear=lambda tick: 5)
    assert trace.u == pytest.approx([0, 0.75, 1, 1, 1, 1])
    assert trace.gear.tolist() == [0, 0, 5, 5, 5, 5]
    assert not trace.age.any()


@pytest.mark.parametrize(
    ("in_ticks", "in_seconds"),
    [
        ({"delay": {"ticks": 3, "jitter": 2}}, {"delay": {"time": "60 ms", "jitter": "40 ms"}}),
        ({"delay": {"time": "1.5 ticks"}}, {"delay": {"time": 0.03}}),
        ({"feedback": {"delay": 3}}, {"feedback": {"delay": "50 ms"}}),
        ({"feedback": {"ticks": 3}}, {"feedback": {"time": 0.06}}),
        ({"actuator": {"lag": "5 ticks"}}, {"actuator": {"lag": "100 ms"}}),
        (
            {"drop": {"probability": 0.3, "burst": 4}},
            {"drop": {"probability": "30%", "burst": {"seconds": 0.08}}},
        ),
        (
            {"noise": {"kind": "drifting", "std": 1, "correlation": "25 ticks"}},
            {"noise": {"kind": "drifting", "std": 1, "correlation": 0.5}},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:.*has no effect on gear")
def test_ticks_and_seconds_say_the_same(in_ticks, in_seconds):
    one, other, clean = (
        np.array([trace.u, trace.told, *trace.sensed])
        for trace in (Trace(each, ticks=40) for each in (in_ticks, in_seconds, {"reveal": "u"}))
    )
    assert np.array_equal(one, other)
    assert not np.array_equal(one, clean[: len(one)])


def test_jitter_between_ticks_is_even_over_its_span():
    lag = Trace({"delay": {"time": "50 ms", "jitter": "10 ms"}}, ticks=3000).lag[5:]
    assert 2 <= lag.min() < 2.01
    assert 2.99 < lag.max() <= 3
    assert (lag.mean(), lag.std()) == pytest.approx((2.5, 1 / math.sqrt(12)), abs=0.02)


@pytest.mark.parametrize("jitter", [3, "50 ms"])
def test_ordered_jitter_never_goes_back_and_is_otherwise_the_same(jitter):
    free, ordered = (
        Trace({"delay": {"ticks": 4, "jitter": jitter, "ordered": flag}}, ticks=500).sensed[T]
        for flag in (False, True)
    )
    assert (np.diff(free) < 0).sum() > 50
    assert ordered == pytest.approx(np.maximum.accumulate(free))


@pytest.mark.parametrize(("burst", "mean"), [(None, 1.25), (1, 1), (2.5, 2.5), (8, 8)])
def test_drop_loses_its_share_of_whole_messages_in_bursts_of_its_mean_length(burst, mean):
    trace = Trace({"drop": {"probability": 0.2, "burst": burst}}, ticks=12000)
    lost = trace.lag > 0
    assert lost.mean() == pytest.approx(0.2, abs=0.03)
    assert np.mean(runs_of(lost)) == pytest.approx(mean, rel=0.12)
    assert np.array_equal(trace.sensed[TWICE], 2 * trace.sensed[T])
    assert np.array_equal(trace.sensed[T][1:][lost[1:]], trace.sensed[T][:-1][lost[1:]])
    assert trace.age == pytest.approx(trace.lag * 0.02)


@pytest.mark.parametrize("channel", ["observation", "action"])
def test_an_outage_holds_the_last_message_for_exactly_its_time(channel):
    entry = {"at": {"episode_tick": 2}, "for": "60 ms"}
    entry["drop"] = {"channel": channel, "probability": 1}
    trace = Trace(entry, u=lambda tick: tick / 4)
    seen = trace.sensed[T] if channel == "observation" else trace.u * 4
    assert seen.tolist() == [1, 2, 2, 2, 2, 6]


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0)])
def test_the_age_follows_a_value_through_delays_and_losses(order):
    faults = [
        {"delay": {"ticks": 3, "jitter": 2}},
        {"drop": {"probability": 0.4, "burst": 6}},
        {"delay": {"time": "10 ms", "variables": "t"}},
    ]
    trace = Trace(*(faults[n] for n in order), ticks=400)
    assert trace.lag.max() > 10
    oldest = np.maximum(trace.lag, np.arange(1, 401) - trace.sensed[TWICE] / 2)
    assert trace.age == pytest.approx(oldest * 0.02)


def test_what_is_hidden_has_no_age():
    assert not Trace({"delay": {"ticks": 2, "variables": "t"}}, {"hide": "t"}).age.any()


COMMANDS = [0.05, -0.3, 1, 2, -2, 0]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({"gain": 0.5}, [0.025, -0.15, 0.5, 1, -1, 0]),
        ({"limit": 0.8}, [0.05, -0.3, 0.8, 0.8, -0.8, 0]),
        ({"limit": "50%"}, [0.05, -0.3, 1, 1, -1, 0]),
        ({"deadband": 0.1}, [0, -0.3, 1, 2, -2, 0]),
        ({"deadband": 0.2, "gain": 0.5, "limit": 0.6}, [0, -0.15, 0.5, 0.6, -0.6, 0]),
    ],
)
def test_an_actuator_answers_as_its_fault_says(fault, expected):
    trace = Trace({"actuator": fault | {"variables": "u"}}, u=lambda tick: COMMANDS[tick - 1])
    assert trace.u == pytest.approx(expected)
    assert trace.env.action_space == sage_sim.make({"task": TASK}).action_space


def test_a_lag_has_a_first_order_step_response_in_every_episode():
    trace = Trace({"actuator": {"variables": "u", "lag": "100 ms"}}, ticks=20)
    assert trace.u == pytest.approx(1 - np.exp(-np.arange(1, 21) * 0.02 / 0.1))
    trace.env.reset()
    trace.env.send({"u": 1})
    assert trace.env.state["u"] == trace.u[0]


def test_a_lag_that_comes_in_mid_episode_starts_from_where_the_actuator_is():
    entry = {"at": {"tick": 2}, "actuator": {"variables": "u", "lag": "1 tick"}}
    trace = Trace(entry, ticks=4, u=lambda tick: float(tick <= 2))
    assert trace.u == pytest.approx([1, 1, math.exp(-1), math.exp(-2)])


def test_faults_ramp_from_nothing():
    ramp = {"ramp": "4 ticks"}
    weak = Trace(ramp | {"actuator": {"variables": "u", "gain": 0.2}})
    assert weak.u == pytest.approx([1, 0.8, 0.6, 0.4, 0.2, 0.2])
    tight = Trace(ramp | {"actuator": {"variables": "u", "limit": 0}}, u=lambda tick: 2)
    assert tight.u == pytest.approx([2, 1.5, 1, 0.5, 0, 0])
    late = Trace(ramp | {"delay": {"time": "20 ms"}})
    assert late.lag == pytest.approx([0, 0.25, 0.5, 0.75, 1, 1])
    lost = Trace({"ramp": "4000 ticks", "drop": {"probability": 0.8}}, ticks=4000).lag > 0
    assert lost.reshape(2, -1).mean(axis=1) == pytest.approx([0.2, 0.6], abs=0.04)


def test_a_slip_is_even_over_the_choices_the_range_or_its_whole_numbers():
    slip = {"kind": "slip", "probability": 0.3}
    on_senses = {"noise": slip | {"variables": ["level", "cell"]}}
    trace = Trace({"noise": slip | {"channel": "action"}}, on_senses, ticks=6000)
    shares = [(trace.gear == choice).mean() for choice in (0, 1, 5)]
    assert shares == pytest.approx([0.8, 0.1, 0.1], abs=0.02)
    for values, usual, (low, high) in ((trace.u, 1, (-2, 2)), (trace.sensed[LEVEL], 0.5, (0, 4))):
        slipped = values[values != usual]
        assert len(slipped) / 6000 == pytest.approx(0.3, abs=0.02)
        quartiles = np.quantile(slipped, [0, 0.25, 0.5, 0.75, 1])
        assert quartiles == pytest.approx(np.linspace(low, high, 5), abs=0.15)
    shares = [(trace.sensed[CELL] == cell).mean() for cell in range(4)]
    assert shares == pytest.approx([0.775, 0.075, 0.075, 0.075], abs=0.02)


def test_noise_on_the_reward_is_told_and_not_scored():
    trace = Trace({"noise": {"channel": "reward", "std": 2, "mean": 0.5}}, ticks=4000)
    assert (trace.told.mean(), trace.told.std()) == pytest.approx((1.5, 2), abs=0.1)
    assert trace.score == 4000


def test_a_delayed_reward_keeps_its_noise():
    noise = {"noise": {"channel": "reward", "std": 1}}
    assert np.array_equal(Trace({"feedback": {"delay": 2}}, noise).told[2:], Trace(noise).told[:-2])


@pytest.mark.parametrize(
    "fault",
    [
        {"delay": {"variables": "t", "time": "30 ms", "jitter": "15 ms", "ordered": True}},
        {"drop": {"variables": "t", "probability": 0.3, "burst": 3}},
        {"drop": {"channel": "action", "probability": "uniform(0.1, 0.5)"}},
        {"actuator": {"variables": "u", "gain": "uniform(0.5, 1)", "lag": 0.1}},
        {"noise": {"variables": "cell", "kind": "slip", "probability": 0.5}},
        {"noise": {"channel": "reward", "std": 1}},
    ],
)
def test_a_fault_moves_no_other_draw(fault):
    other = {"noise": {"variables": "level", "std": "uniform(1, 2)"}}
    alone, both = Trace(other, ticks=50), Trace(fault, other, ticks=50)
    assert np.array_equal(alone.gust, both.gust)
    assert np.array_equal(alone.sensed[LEVEL], both.sensed[LEVEL])


class Camera(gymnasium.Env):
    """Everything that it shows is the tick."""

    action_space = spaces.Box(-1, 1, (1,), np.float32)
    observation_space = spaces.Dict(
        picture=spaces.Box(0, 255, (16, 16, 3), np.uint8),
        place=spaces.Box(0, 200, (1,), np.float32),
        room=spaces.Discrete(200),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._tick = 0
        return self._shown(), {}

    def step(self, action):
        self._tick += 1
        return self._shown(), float(action[0]), False, self._tick == 199, {}

    def _shown(self):
        picture = np.full((16, 16, 3), self._tick, np.uint8)
        return {"picture": picture, "place": np.float32([self._tick]), "room": self._tick}


def filmed(entry, ticks):
    env = sage_sim.wrap(Camera, schedule=[entry])
    env.reset(seed=0)
    steps = [env.step(np.float32([1])) for _ in range(ticks)]
    assert all(step[0] in Camera.observation_space for step in steps)
    return [step[0] for step in steps], [step[1] for step in steps]


def test_an_environments_images_and_whole_numbers_wait_for_the_next_tick():
    seen = filmed({"delay": {"time": "1.25 ticks"}}, 5)[0][-1]
    assert (seen["place"][0], seen["room"], seen["picture"].max()) == (3.75, 3, 3)


def test_an_environments_image_is_lost_with_its_numbers():
    seen, _ = filmed({"at": {"tick": 3}, "drop": {"probability": 0.8}}, 100)
    assert all(each["place"][0] == each["room"] == each["picture"].max() for each in seen)
    assert len({each["room"] for each in seen}) < 40


def test_an_environments_pixels_slip_one_by_one():
    seen, _ = filmed({"noise": {"kind": "slip", "probability": 0.25}}, 20)
    slipped = [(each["picture"] != tick).any(axis=2) for tick, each in enumerate(seen, 1)]
    assert np.mean(slipped) == pytest.approx(0.25, abs=0.02)


def test_an_environments_actuator_lags_and_stays_within_its_space():
    _, applied = filmed({"actuator": {"gain": 1.5, "lag": "1 tick"}}, 3)
    assert applied == pytest.approx([1.5 * (1 - math.exp(-1)), 1, 1])


def test_a_gym_tasks_discrete_observation_is_never_interpolated():
    env = sage_sim.make({"task": "gym:Taxi", "schedule": [{"delay": {"time": "1.3 ticks"}}]})
    env.reset(seed=0)
    seen = {env.step(tick % 4)[0][0] for tick in range(30)}
    assert len(seen) > 1
    assert all(value.is_integer() for value in seen)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"delay": {}}, "needs one of ticks or time"),
        ({"delay": {"ticks": 1, "time": 1}}, "cannot be used together"),
        ({"delay": {"time": "-3 ms"}}, "a time of 0 or more"),
        ({"delay": {"time": "2 h"}}, "the most is 100000"),
        ({"delay": {"ticks": 1, "jitter": 0.01}}, 'give the unit: "0.01 s"'),
        ({"drop": {"probability": 2}}, "between 0 and 1"),
        ({"drop": {"probability": 0.1, "burst": "5 ms"}}, "at least 1 tick"),
        ({"drop": {"probability": 0.8, "burst": 2}}, "at most 67%"),
        ({"actuator": {}}, "needs a gain, lag, limit or deadband"),
        ({"actuator": {"limit": -1}}, "limit cannot be negative"),
        ({"actuator": {"variables": "gear", "gain": 0.5}}, "takes only its choices"),
        ({"actuator": {"variables": "t", "gain": 0.5}}, 'does not carry "t"'),
        ({"noise": {"kind": "slip", "std": 0.1}}, "takes probability"),
        ({"noise": {"kind": "slip", "probability": 0.1}}, 'needs a range, and "t" has none'),
        ({"noise": {"channel": "reward", "std": "5%"}}, "the reward has none"),
        ({"noise": {"channel": "reward", "std": 1, "variables": "t"}}, "has no variables"),
    ],
)
def test_a_fault_that_cannot_be_is_refused(entry, cause):
    with pytest.raises(InputError, match=cause):
        sage_sim.make({"task": TASK, "schedule": [entry]})


@pytest.mark.parametrize(
    ("schedule", "warning"),
    [
        ([{"actuator": {"gain": 0.5}}], "no effect on gear, which takes only its choices"),
        ([{"actuator": {"variables": "u", "limit": 3}}], "no action is beyond that limit"),
        ([{"feedback": "none"}, {"noise": {"channel": "reward", "std": 1}}], "no agent is told"),
        ([{"noise": {"channel": "reward", "kind": "stuck"}}], "the same in every tick"),
    ],
)
def test_a_fault_that_does_nothing_is_warned_of(schedule, warning):
    with pytest.warns(UserWarning, match=warning):
        Trace(*schedule)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"delay": {"ticks": 2, "jitter": 1}}, "delay observations by 2 ± 1 ticks"),
        (
            {"delay": {"time": "30 ms", "jitter": 1, "ordered": True}},
            "delay observations by 0.03 s ± 1 ticks, in order",
        ),
        (
            {"drop": {"channel": "action", "probability": 0.1, "burst": "80 ms"}},
            "drop actions 10% of the time, in bursts of 0.08 s",
        ),
        (
            {"actuator": {"gain": 0.5, "lag": "3 ticks", "limit": "80%"}},
            "give the actuators gain 0.5, limit 80% and lag 3 ticks",
        ),
        (
            {"noise": {"kind": "slip", "probability": 0.2}},
            "slip noise on observations, 20% of the time",
        ),
        ({"noise": {"channel": "reward", "std": 1}}, "gaussian noise on the reward, std 1"),
        ({"feedback": {"delay": "1 s"}}, "delay feedback by 1 s"),
    ],
)
def test_a_fault_is_said_in_words_and_survives_the_wire(entry, words):
    parsed = Entry.parse(entry)
    assert describe(parsed) == f"from the start: {words}"
    assert Entry.parse(parsed.plain()) == parsed
