// What surrounds the bodies: the sun, the haze, the floor, and the track that the robot leaves on it.

import { axesTowards } from "./view3d_camera.js";
import { bounds, revolved } from "./view3d_geometry.js";
import { UP, add, distance, rotate, subtract, unit } from "./view3d_math.js";
import { rgb, solid } from "./view3d_renderer.js";

const SUNLIGHT = unit([0.25, 0.55, -1]);
// In rings, because depth is not precise across a triangle that is far larger than the view.
const FLOOR = revolved([256, 64, 16, 4, 0].map((radius) => [radius, 0]), 16);
const DOT = revolved([[1 / 36, 0], [0, 0]], 12);
const MOST_DOTS = 400;

/** The greatest of 1, 2 and 5 times a power of ten that is within this length. */
function roundLength(length) {
  const power = 10 ** Math.floor(Math.log10(length));
  return power * [5, 2, 1].find((step) => step * power <= length * 1.001);
}

const isLevelPlane = ({ geom, quaternion }) => geom.kind === "plane" && rotate(quaternion, UP)[2] > 0.9999;

function isTerrain(solid, size) {
  const { least, most } = bounds([solid]);
  const [x, y, z] = subtract(most, least);
  return solid.geom.kind !== "box" && Math.min(x, y) > Math.max(6 * size, z);
}

export class Stage {
  /** The height of the floor, if there is one. */
  level = null;

  /** `size` is the robot's radius. The bodies must be in place. */
  constructor(bodies, size) {
    this.size = size;
    const scenery = bodies.solids.filter(({ geom }) => !bodies.moves(geom.body));
    // A level plane stops bodies everywhere, so it is drawn as a floor with no edge.
    const planes = scenery.filter(isLevelPlane);
    if (planes.length) this.level = Math.max(...planes.map(({ position }) => position[2]));
    this.bodySolids = bodies.solids.filter((solid) => !planes.includes(solid));
    for (const solid of scenery) if (isTerrain(solid, size)) Object.assign(solid, { isTiled: true, opacity: 1 });
    this.clearTrack();
  }

  get hasFloor() {
    return this.level !== null;
  }

  clearTrack() {
    this.dots = [];
    this.lastDot = null;
  }

  /** Leave evenly spaced dots on the floor, on the way to beneath this point. */
  extendTrack([x, y]) {
    if (!this.hasFloor) return;
    const here = [x, y, this.level + this.size / 200];
    const spacing = this.size / 6;
    if (!this.lastDot || distance(this.lastDot, here) > 4 * this.size) this.lastDot = here;
    while (distance(this.lastDot, here) >= spacing) {
      this.lastDot = add(this.lastDot, unit(subtract(here, this.lastDot)), spacing);
      if (this.dots.push(this.lastDot) > MOST_DOTS) this.dots.shift();
    }
  }

  /** The bodies, the floor around what the camera looks at, and the track. */
  solids({ target: [x, y] }) {
    if (!this.hasFloor) return this.bodySolids;
    const scale = Array(3).fill(this.size);
    const floor = solid(FLOOR, { position: [x, y, this.level], scale, isTiled: true });
    const track = solid(DOT, { scale, copies: this.dots, colour: rgb("blue"), opacity: 0.6, isLit: false });
    return [...this.bodySolids, floor, track];
  }

  /** Shadows are drawn around the robot, and the haze starts behind what the camera looks at. */
  surroundings(robot, camera) {
    const { size } = this;
    const zoom = 1 / (3 * size);
    const sun = { eye: add(robot, SUNLIGHT, -15 * size), axes: axesTowards(SUNLIGHT), zoom: [zoom, zoom], near: 0, far: 30 * size };
    return { sun, haze: [camera.distance + 2 * size, 3 * camera.distance + 12 * size], tile: roundLength(1.5 * size) };
  }
}
