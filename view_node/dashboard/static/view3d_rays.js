// The rays of each lidar, as long as the world measured them, and a dot where the agent senses each.

import { capsule } from "./view3d_geometry.js";
import { compose, direction, scaled } from "./view3d_math.js";
import { rgb, solid } from "./view3d_renderer.js";

const DOT = capsule(1, 0, 8);
const MANY_RAYS = 100;

/** A range that is null is not drawn. */
function fan(lidar, bodyPose, size, { ranges, sensed }) {
  const directions = lidar.elevations.flatMap((elevation) => lidar.azimuths.map((azimuth) => direction(azimuth, elevation)));
  const positions = new Float32Array(6 * directions.length);
  const copies = [];
  directions.forEach((along, ray) => {
    positions.set(scaled(along, ranges[ray] ?? 0), 6 * ray + 3);
    if (sensed[ray] !== null && sensed[ray] !== lidar.reach) copies.push(scaled(along, sensed[ray]));
  });
  const isDense = directions.length > MANY_RAYS;
  const shared = { ...compose(bodyPose, lidar), isLit: false };
  return [
    solid({ positions }, { ...shared, colour: rgb("blue"), opacity: isDense ? 0.3 : 0.8 }),
    // Noise may put a dot behind a wall.
    solid(DOT, { ...shared, copies, scale: Array(3).fill(size / (isDense ? 20 : 9)), colour: rgb("orange"), isOnTop: true }),
  ];
}

export function scanSolids(scans, { shapes, poses }, size) {
  return shapes.lidars.flatMap((lidar, index) => (index in scans ? fan(lidar, poses[lidar.body], size, scans[index]) : []));
}

export const countRays = (scans) => scans.flatMap(({ ranges }) => ranges).filter((range) => range !== null).length;
