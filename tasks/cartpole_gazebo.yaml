# cartpole.yaml with its equations left to Gazebo: the same senses, push, reward and bounds.
name: cartpole-gazebo
description: Balance a pole on a cart that Gazebo simulates.
dimensions: [dynamism, continuous state, episodicity]
dt: 20 ms
max_steps: 500
reward: 1
terminate: abs(x) > 2.4 or abs(theta) > 12 * pi / 180

engine:
  name: gazebo
  world: worlds/cartpole.sdf
  joints:
    cartpole::slider: {position: x, velocity: v, force: force}
    cartpole::hinge: {position: theta, velocity: omega}

variables:
  motor: 10
  push: {manipulable: {choices: [-1, 1]}}
  force: {value: motor * push, unit: N}

  x:
    observable: true
    unit: m
    range: [-2.4, 2.4]
    init: uniform(-0.05, 0.05)
  v:
    observable: true
    unit: m/s
    range: [-2.4, 2.4]
    init: uniform(-0.05, 0.05)
  theta:
    observable: true
    unit: rad
    range: [-0.20944, 0.20944]
    init: uniform(-0.05, 0.05)
  omega:
    observable: true
    unit: rad/s
    range: [-2.3, 2.3]
    init: uniform(-0.05, 0.05)

scene:
  x: [-2.8, 2.8]
  y: [-0.55, 1.65]
  keys: {left: {push: -1}, right: {push: 1}}
  shapes:
    - {shape: line, x: -2.4, x2: 2.4, y2: 0, thickness: 0.04, colour: grey}
    - {shape: box, x: x, width: 0.56, height: 0.24}
    - {shape: line, x: x, x2: x + sin(theta), y2: cos(theta), thickness: 0.04, colour: orange}
    - {shape: arrow, x: x, y: -0.3, x2: x + 0.4 * push, y2: -0.3, thickness: 0.035, colour: green}
