// The rigid bodies of sage_core.shapes, as solids to draw.

import { BOX, CYLINDER, SPHERE, SQUARE, capsule, hitDistance, radiusOf, surface } from "./view3d_geometry.js";
import { ORIGIN, UP, add, compose, distance, mix, mixPoses, rotate, scaled, toWorld } from "./view3d_math.js";
import { solid } from "./view3d_renderer.js";

const bytesOf = (base64) => {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes.buffer;
};

const PRIMITIVES = {
  plane: ([x, y]) => solid(SQUARE, { scale: [x || 100, y || 100, 1] }),
  box: (scale) => solid(BOX, { scale }),
  sphere: ([radius]) => solid(SPHERE, { scale: [radius, radius, radius] }),
  ellipsoid: (scale) => solid(SPHERE, { scale }),
  capsule: ([radius, , half]) => solid(capsule(radius, half)),
  cylinder: ([radius, , half]) => solid(CYLINDER, { scale: [radius, radius, half] }),
};

/** Light mixes about as the squares of sRGB values do. */
const mixColours = (a, b, share) => mix(a.map((part) => part ** 2), b.map((part) => part ** 2), share).map(Math.sqrt);

export class Bodies {
  heights = new Map();

  /** There is a solid for each geom, and a pose for each body. */
  constructor(shapes) {
    this.shapes = shapes;
    this.poses = shapes.bodies.map(() => ORIGIN);
    const meshes = shapes.meshes.map(({ vertices, faces }) => surface(new Float32Array(bytesOf(vertices)), new Uint32Array(bytesOf(faces))));
    this.solids = shapes.geoms.map((geom) => ({
      ...(geom.kind === "mesh" ? solid(meshes[geom.mesh]) : PRIMITIVES[geom.kind](geom.size)),
      geom,
      colour: geom.rgba.slice(0, 3),
      opacity: geom.rgba[3],
      gloss: this.moves(geom.body) ? 60 : 1,
      castsShadow: geom.kind !== "plane" && geom.rgba[3] > 0.5,
    }));
  }

  moves(body) {
    return this.shapes.bodies[body].root !== null;
  }

  /** The solids of the robot or object that this body is part of. */
  solidsWith(body) {
    const { bodies } = this.shapes;
    return this.solids.filter(({ geom }) => bodies[geom.body].root === bodies[body].root);
  }

  massWith(body) {
    const { bodies } = this.shapes;
    return bodies.filter(({ root }) => root === bodies[body].root).reduce((sum, { mass }) => sum + mass, 0);
  }

  centre(body) {
    return toWorld(this.poses[body], this.shapes.bodies[body].centre);
  }

  /** The point of the body's surface that is over its centre of mass, along its own z axis. */
  top(body) {
    const [centre, up] = [this.centre(body), rotate(this.poses[body].quaternion, UP)];
    if (!this.heights.has(body)) {
      const own = this.solids.filter(({ geom }) => geom.body === body);
      const reach = 2 * Math.max(0, ...own.map((solid) => distance(solid.position, centre) + radiusOf(solid)));
      const ray = { origin: add(centre, up, reach), direction: scaled(up, -1) };
      const depth = Math.min(...own.map((solid) => hitDistance(ray, solid)));
      this.heights.set(body, depth < Infinity ? reach - depth : 0);
    }
    return add(centre, up, this.heights.get(body));
  }

  /** Set out from where the bodies are now, towards these poses. */
  headFor(base64) {
    const numbers = new Float32Array(bytesOf(base64));
    this.paths = this.poses.map((from, index) => {
      const pose = [...numbers.subarray(7 * index, 7 * index + 7)];
      return { from, to: pose.every(Number.isFinite) ? { position: pose.slice(0, 3), quaternion: pose.slice(3) } : from };
    });
  }

  /** Go this share of the way. */
  advance(share) {
    this.poses = this.paths.map(({ from, to }) => (share < 1 ? mixPoses(from, to, share) : to));
    for (const solid of this.solids) Object.assign(solid, compose(this.poses[solid.geom.body], solid.geom));
  }

  /** Mix a colour into each body, by its share in the map. */
  tint(shares, colour) {
    for (const solid of this.solids) {
      const { body, rgba } = solid.geom;
      if (this.moves(body)) solid.colour = mixColours(rgba.slice(0, 3), colour, shares.get(body) ?? 0);
    }
  }
}
