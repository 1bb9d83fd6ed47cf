# The base turns a command into wheel rates for the wheels that it was built with: a radius of 5 cm,
# and 30 cm apart. `wheel_radius` and `track` are the true ones.
name: diff-drive
description: Drive a two-wheeled robot to the dock at (2, 1), and stop there within 8 s.
dimensions: [dynamism, continuous state, episodicity]
dt: 50 ms
max_steps: 160
reward: 10 * docked - dt * distance
terminate: docked or outside
measures:
  success: {last: docked}
  distance: {last: distance}

variables:
  mass: {parameter: 10, unit: kg}
  wheel_radius: {parameter: 0.05, unit: m}
  track: {parameter: 0.3, unit: m, description: The distance between the wheels.}
  motor_gain: {parameter: 30, unit: N s/m, description: A wheel's force for each m/s that it lacks.}
  friction: {parameter: 0.6, description: It limits a wheel's force.}

  speed: {manipulable: {range: [-1, 1]}, unit: m/s}
  turn: {manipulable: {range: [-3, 3]}, unit: rad/s}

  wanted:
    description: The speeds of the left and the right wheel's rim that the command asks for.
    unit: m/s
    value: [(speed - 0.15 * turn) * wheel_radius / 0.05, (speed + 0.15 * turn) * wheel_radius / 0.05]
  wheels:
    size: 2
    unit: m/s
    range: [-1.5, 1.5]
    next: >
      wheels + clip((wanted - wheels) * (1 - exp(-2 * motor_gain * dt / mass)),
      -9.81 * friction * dt, 9.81 * friction * dt)

  x:
    observable: true
    unit: m
    range: [-1.5, 3.5]
    init: uniform(-0.5, 0.5)
    next: x + dt * v * cos(heading + dt * omega / 2)
  y:
    observable: true
    unit: m
    range: [-1.5, 2.5]
    init: uniform(-0.5, 0.5)
    next: y + dt * v * sin(heading + dt * omega / 2)
  heading:
    description: It is not wrapped.
    observable: true
    unit: rad
    range: [-3.1416, 3.1416]
    init: uniform(-pi, pi)
    next: heading + dt * omega
  v: {observable: true, unit: m/s, range: [-1, 1], value: mean(wheels)}
  omega: {observable: true, unit: rad/s, range: [-3, 3], value: "(wheels[1] - wheels[0]) / track"}

  distance: {unit: m, range: [0, 4], value: sqrt((x - 2) ** 2 + (y - 1) ** 2)}
  docked: {range: [0, 1], value: distance < 0.1 and abs(v) < 0.1}
  outside: {range: [0, 1], value: abs(x - 1) > 2.5 or abs(y - 0.5) > 2}

scene:
  x: [-2.3, 4.3]
  y: [-1.7, 2.7]
  keys: {up: {speed: 0.6}, down: {speed: -0.6}, left: {turn: 1.5}, right: {turn: -1.5}}
  shapes:
    - {shape: box, x: 1, y: 0.5, width: 5, height: 4, filled: false, thickness: 0.03, colour: grey}
    - {shape: circle, x: 2, y: 1, radius: 0.3, colour: green, opacity: 0.3}
    - {shape: circle, x: 2, y: 1, radius: 0.1, colour: green}
    - {shape: circle, x: x, y: y, radius: 0.15, colour: blue}
    - shape: box
      repeat: 2
      x: x + 0.16 * (2 * i - 1) * sin(heading)
      y: y - 0.16 * (2 * i - 1) * cos(heading)
      width: 0.16
      height: 0.05
      angle: heading
    - {shape: arrow, x: x, y: y, x2: x + 0.35 * cos(heading), y2: y + 0.35 * sin(heading),
       thickness: 0.03, colour: sky}
