// Vectors are arrays. A quaternion is w, x, y, z. A pose has a `position` and a `quaternion`.

export const AXES = [[1, 0, 0], [0, 1, 0], [0, 0, 1]];
export const UP = AXES[2];
export const ORIGIN = { position: [0, 0, 0], quaternion: [1, 0, 0, 0] };

export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

/** `a` plus so many times `b`. */
export const add = (a, b, times = 1) => a.map((part, index) => part + times * b[index]);
export const subtract = (a, b) => add(a, b, -1);
export const scaled = (a, factor) => a.map((part) => part * factor);
export const mix = (a, b, share) => add(a, subtract(b, a), share);
export const dot = (a, b) => a.reduce((sum, part, index) => sum + part * b[index], 0);
export const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
export const length = (a) => Math.sqrt(dot(a, a));
export const distance = (a, b) => length(subtract(a, b));
export const unit = (a) => scaled(a, 1 / (length(a) || 1));

/** The direction at these angles, in radians from the x axis. */
export function direction(azimuth, elevation) {
  return [Math.cos(elevation) * Math.cos(azimuth), Math.cos(elevation) * Math.sin(azimuth), Math.sin(elevation)];
}

export function rotate([w, ...axis], vector) {
  return add(vector, cross(axis, add(cross(axis, vector), vector, w)), 2);
}

export const inverse = ([w, x, y, z]) => [w, -x, -y, -z];

/** The shortest rotation that turns the z axis to this unit vector. */
export const pointing = ([x, y, z]) => (x || y || z > 0 ? unit([1 + z, -y, x, 0]) : [0, 1, 0, 0]);

export const toWorld = (pose, point) => add(pose.position, rotate(pose.quaternion, point));

/** The pose in the world of something that has the pose `inner` in the frame of `outer`. */
export function compose(outer, inner) {
  const [[v, ...a], [w, ...b]] = [outer.quaternion, inner.quaternion];
  return { position: toWorld(outer, inner.position), quaternion: [v * w - dot(a, b), ...add(add(cross(a, b), a, w), b, v)] };
}

export function mixPoses(from, to, share) {
  const nearer = scaled(to.quaternion, dot(from.quaternion, to.quaternion) < 0 ? -1 : 1);
  return { position: mix(from.position, to.position, share), quaternion: unit(mix(from.quaternion, nearer, share)) };
}

/** A ray has an `origin` and a unit `direction`. */
export const distanceToRay = (ray, point) => length(cross(ray.direction, subtract(point, ray.origin)));
