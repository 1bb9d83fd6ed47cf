"""Train the quadruped's walking policy with PPO, and write its weights.

    python train.py weights.npz

It needs MuJoCo and PyTorch. The network first copies a fixed trot, and PPO then teaches it to hold
its speed and heading under shoves, payloads, noise and latency. The robot is symmetric, so the
network is applied to the senses and to their mirror image, and the two answers are averaged.
"""

import argparse
import copy
import time
from pathlib import Path

import mujoco
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

Array = NDArray[np.float64]

# As in quadruped.yaml.
DT, STEPS_A_TICK, GAIT_PERIOD, ACTION_SCALE, SPEED = 0.02, 4, 0.4, 0.8, 0.8
HOME = np.tile([0, 0.75, -1.45], 4)
# The senses are velocity, gyro, up, compass, joint_angles, joint_speeds and gait_clock.
SIZES = [3, 3, 3, 3, 12, 12, 2]
SCALE = np.repeat([1.5, 0.4, 3, 1.5, 2.5, 0.12, 1], SIZES)
CENTRE = np.concatenate([[SPEED, 0, 0], [0, 0, 0], [0, 0, 1], [1, 0, 0], np.zeros(26)])
NOISE = np.repeat([0.08, 0.2, 0.03, 0.03, 0.02, 1.0, 0], SIZES)

# Left and right change places, which also puts the gait half a period on.
JOINT_TWIN, JOINT_SIGN = np.array([3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]), np.tile([-1, 1, 1], 4)
SENSE_TWIN = np.concatenate([np.arange(12), 12 + JOINT_TWIN, 24 + JOINT_TWIN, [36, 37]])
SENSE_SIGN = np.concatenate(
    [[1, -1, 1], [-1, 1, -1], [1, -1, 1], [1, -1, 1], JOINT_SIGN, JOINT_SIGN, [-1, -1]]
)

LEG_PHASES = np.array([0, np.pi, np.pi, 0])  # Diagonal legs swing together.
LINK, FOOT_RADIUS, STEP_HEIGHT, TRUNK_HEIGHT = 0.18, 0.022, 0.06, 0.29
WORLDS, HORIZON, EPOCHS, MINIBATCH, DISCOUNT, GAE_LAMBDA = 128, 32, 4, 1024, 0.98, 0.93


def foot_lift(phase: Array) -> Array:
    return STEP_HEIGHT * np.maximum(np.sin(phase[:, None] + LEG_PHASES), 0)


def trot(phase: Array) -> Array:
    """The actions of a trot that senses nothing."""
    forward = -SPEED * GAIT_PERIOD / 4 * np.cos(phase[:, None] + LEG_PHASES) - 0.01
    down = 0.275 - foot_lift(phase)
    bend = np.arccos(np.hypot(forward, down) / (2 * LINK))
    angles = np.stack([0 * bend, bend - np.arctan2(forward, down), -2 * bend], axis=2)
    return (angles.reshape(-1, 12) - HOME) / ACTION_SCALE


class Worlds:
    """Robots that each meet a payload, floor, motors, noise and latency of their own."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.built = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name("model.xml")))
        self.models = [copy.copy(self.built) for _ in range(WORLDS)]
        self.datas = [mujoco.MjData(model) for model in self.models]
        sides = ("front_left", "front_right", "rear_left", "rear_right")
        self.feet = [self.built.geom(f"{side}_foot").id for side in sides]
        self.difficulty = 0.0
        self.phase, self.payload, self.noise, self.latency = np.zeros((4, WORLDS))
        self.previous, self.shove = np.zeros((WORLDS, 12)), np.zeros((WORLDS, 3))
        self.ticks = self.random.integers(500, size=WORLDS)
        for world in range(WORLDS):
            self._reset(world)
        self._read()

    def observe(self) -> tuple[Tensor, Tensor]:
        """What the policy senses, and what the critic knows."""
        clock = np.stack([np.sin(self.phase), np.cos(self.phase)], axis=1)
        senses = np.hstack([self.imu, self.qpos[:, 7:] - HOME, self.qvel[:, 6:], clock])
        noisy = senses + self.noise[:, None] * NOISE * self.random.standard_normal(senses.shape)
        height = 20 * (self.qpos[:, 2] - TRUNK_HEIGHT)
        hidden = [self.previous, self.shove / 50, 20 * self.foot[..., 2], height, self.payload / 3]
        known = np.column_stack([(senses - CENTRE) * SCALE, *hidden])
        return torch.tensor((noisy - CENTRE) * SCALE).float(), torch.tensor(known).float()

    def step(self, action: Array) -> tuple[Array, NDArray[np.bool_], NDArray[np.bool_]]:
        """Returns the rewards, who has fallen, and whose time is up."""
        self._choose_shoves()
        action = np.clip(action, -1, 1)
        applied = action + self.latency[:, None] * (self.previous - action)
        targets = HOME + ACTION_SCALE * applied
        for model, data, target in zip(self.models, self.datas, targets, strict=True):
            # Split so that the sensors are of the state after the last step.
            data.ctrl = target
            mujoco.mj_step2(model, data)
            mujoco.mj_step(model, data, STEPS_A_TICK - 1)
            mujoco.mj_step1(model, data)
        self.phase += 2 * np.pi * DT / GAIT_PERIOD
        self.ticks += 1
        foot_before = self.foot
        self._read()
        reward = self._reward(action, (self.foot - foot_before) / DT)
        self.previous = action
        fallen = (self.imu[:, 8] < 0.5) | (self.qpos[:, 2] < 0.14)
        timed_out = self.ticks % 500 == 0
        if (ended := np.flatnonzero(fallen | timed_out)).size:
            for world in ended.tolist():
                self._reset(world)
            self._read()
        return reward - 10 * fallen, fallen, timed_out

    def _reward(self, action: Array, foot_velocity: Array) -> Array:
        def near(error: Array, width: float) -> Array:
            return 1 / (1 + np.square(error / width).reshape(WORLDS, -1).sum(axis=1))

        def squares(values: Array) -> Array:
            return np.square(values).reshape(WORLDS, -1).sum(axis=1)

        lift = self.foot[..., 2] - FOOT_RADIUS
        reward = (
            1.0 * near(self.qvel[:, :2] - [SPEED, 0], 0.25)
            + 0.5 * near(self.imu[:, 9:11] - [1, 0], 0.15)
            + 0.4 * near(self.imu[:, 6:8], 0.08)
            + 0.3 * near(self.qpos[:, 2] - TRUNK_HEIGHT, 0.025)
            + 0.3 * near(self.imu[:, 3:6], 1.0)
            + 0.8 * near(lift - foot_lift(self.phase), 0.03)
            + 0.4 * near(self.qpos[:, 7:] - HOME - ACTION_SCALE * trot(self.phase), 0.5)
            - 0.1 * squares(foot_velocity[..., :2] * (lift < 0.003)[..., None])
            - 0.15 * squares(action - self.previous)
        )
        return np.maximum(reward, 0)

    def _read(self) -> None:
        self.qpos = np.array([data.qpos for data in self.datas])
        self.qvel = np.array([data.qvel for data in self.datas])
        self.imu = np.array([data.sensordata for data in self.datas])[:, :12]
        self.foot = np.array([data.geom_xpos for data in self.datas])[:, self.feet]

    def _choose_shoves(self) -> None:
        """One of 200 ms every 2.5 s."""
        for world in np.flatnonzero(np.isin(self.ticks % 125, (60, 70))):
            angle = self.random.uniform(0, 2 * np.pi)
            force = self.random.uniform(0, 160) * self.difficulty * (self.ticks[world] % 125 == 60)
            self.shove[world] = force * np.cos(angle), force * np.sin(angle), 0
            self.datas[world].xfrc_applied[1, :3] = self.shove[world]

    def _reset(self, world: int) -> None:
        model, data, uniform = self.models[world], self.datas[world], self.random.uniform
        self.payload[world] = self.difficulty * max(uniform(-3, 4), 0)
        self.noise[world], self.latency[world] = uniform(0, 1.5), max(uniform(-1, 1), 0)
        self.phase[world], self.previous[world], self.shove[world] = 0, 0, 0
        strength = uniform(0.85, 1.1, (12, 1))
        model.actuator_gainprm = self.built.actuator_gainprm * strength
        model.actuator_biasprm = self.built.actuator_biasprm * strength
        model.geom("floor").friction[0] = uniform(0.45, 1.0)
        model.body("trunk").mass = self.built.body("trunk").mass + self.payload[world]
        mujoco.mj_setConst(model, data)
        mujoco.mj_resetDataKeyframe(model, data, 0)
        yaw = self.difficulty * self.random.normal(0, 0.4)
        data.qpos[3:7] = np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)
        data.qvel = uniform(-0.1, 0.1, model.nv)
        mujoco.mj_forward(model, data)


def network(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width),
        nn.ELU(),
        nn.Linear(width, width),
        nn.ELU(),
        nn.Linear(width, outputs),
    )


def mirror(twin: NDArray[np.int64], sign: NDArray[np.int64]) -> Tensor:
    return torch.tensor(np.eye(len(twin))[:, twin] * sign).float()


class Actor(nn.Module):
    """The policy: a normal distribution of actions, the same for a mirrored robot."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = network(sum(SIZES), 64, 12)
        self.log_std = nn.Parameter(torch.full((12,), -1.9))
        self.sense_mirror = mirror(SENSE_TWIN, SENSE_SIGN)
        self.action_mirror = mirror(JOINT_TWIN, JOINT_SIGN)

    def forward(self, senses: Tensor) -> torch.distributions.Normal:
        direct, mirrored = self.layers(torch.stack([senses, senses @ self.sense_mirror]))
        mean = (direct + mirrored @ self.action_mirror) / 2
        return torch.distributions.Normal(mean, self.log_std.exp(), validate_args=False)

    def save(self, path: Path) -> None:
        """With the scaling and the mirror folded into the first layer and the last."""
        w0, b0, w1, b1, w2, b2 = (each.detach().numpy().T for each in self.layers.parameters())
        senses, actions = self.sense_mirror.numpy(), self.action_mirror.numpy()
        first = SCALE[:, None] * np.hstack([w0, senses @ w0])
        arrays = {
            "weight0": first,
            "bias0": np.tile(b0, 2) - CENTRE @ first,
            "weight1": w1,
            "bias1": b1,
            "weight2": np.vstack([w2, w2 @ actions]) / 2,
            "bias2": (b2 + b2 @ actions) / 2,
        }
        np.savez(path, allow_pickle=False, **{k: x.astype(np.float32) for k, x in arrays.items()})


def copy_trot(actor: Actor) -> None:
    optimiser = torch.optim.Adam(actor.layers.parameters(), 3e-3)
    for _ in range(1000):
        phase, senses = 2 * torch.pi * torch.rand(256), torch.randn(256, sum(SIZES))
        senses[:, -2], senses[:, -1] = phase.sin(), phase.cos()
        loss = (actor(senses).mean - torch.tensor(trot(phase.numpy()))).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


@torch.no_grad()
def collect(worlds: Worlds, actor: Actor, critic: nn.Module) -> tuple[list[Tensor], float, int]:
    """A batch of experience, its mean reward, and the number of falls in it."""
    rows, outcomes = [], []
    for _ in range(HORIZON):
        senses, known = worlds.observe()
        choice = actor(senses)
        action = choice.sample()
        rows.append((senses, known, action, choice.log_prob(action).sum(1), critic(known)[:, 0]))
        outcomes.append(np.array(worlds.step(action.numpy())))
    senses, known, actions, log_probs, values = map(torch.stack, zip(*rows, strict=True))
    rewards, fallen, timed_out = torch.tensor(np.array(outcomes)).float().unbind(1)
    advantages, running = torch.zeros_like(values), torch.zeros(WORLDS)
    following = critic(worlds.observe()[1])[:, 0]
    for tick in reversed(range(HORIZON)):
        # The end of the time is no fault of the robot's, so its own value stands for what follows.
        following = torch.where(timed_out[tick] > 0, values[tick], following) * (1 - fallen[tick])
        error = (1 - DISCOUNT) * rewards[tick] + DISCOUNT * following - values[tick]
        goes_on = (1 - fallen[tick]) * (1 - timed_out[tick])
        advantages[tick] = running = error + DISCOUNT * GAE_LAMBDA * goes_on * running
        following = values[tick]
    returns, advantages = advantages + values, (advantages - advantages.mean()) / advantages.std()
    batch = [
        each.flatten(0, 1) for each in (senses, known, actions, log_probs, advantages, returns)
    ]
    return batch, float(rewards.mean()), int(fallen.sum())


def train(path: Path, seed: int, iterations: int) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    worlds, actor = Worlds(seed), Actor()
    critic = network(worlds.observe()[1].shape[1], 96, 1)
    copy_trot(actor)
    optimiser = torch.optim.Adam([{"params": each.parameters()} for each in (actor, critic)])
    for iteration in range(iterations):
        progress = iteration / iterations
        worlds.difficulty = min(0.2 + 4 * progress, 1)
        for group, rate in zip(optimiser.param_groups, (6e-4, 1.5e-3), strict=True):
            group["lr"] = rate * min(1, 1.55 - 1.5 * progress)
        batch, reward, falls = collect(worlds, actor, critic)
        for _ in range(EPOCHS):
            for rows in torch.randperm(WORLDS * HORIZON).split(MINIBATCH):
                senses, known, actions, log_probs, advantages, returns = (x[rows] for x in batch)
                ratio = (actor(senses).log_prob(actions).sum(1) - log_probs).exp()
                gain = torch.min(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages).mean()
                loss = (critic(known)[:, 0] - returns).square().mean() - gain
                optimiser.zero_grad()
                (loss - 0.01 * actor.log_std.sum()).backward()
                nn.utils.clip_grad_norm_(actor.parameters(), 1)
                optimiser.step()
        if (iteration + 1) % 50 == 0 or iteration + 1 == iterations:
            actor.save(path)
            spread, seconds = actor.log_std.detach().exp().mean(), time.process_time()
            figures = f"reward {reward:.2f}, {falls} falls, action noise {spread:.3f}"
            print(f"iteration {iteration + 1}: {figures}, {seconds:.0f} s of CPU", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train the quadruped's walking policy.")
    parser.add_argument("weights", type=Path, help="the .npz file to write")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--iterations", type=int, default=1800, help="each of 4,096 ticks")
    arguments = parser.parse_args()
    train(arguments.weights, arguments.seed, arguments.iterations)
