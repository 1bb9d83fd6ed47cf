// Surfaces of triangles, and where they are. A solid is a pose with a `geometry` and a `scale`.

import { AXES, distanceToRay, dot, inverse, pointing, rotate, subtract } from "./view3d_math.js";

// Where a face turns further than this from its neighbours (as a cosine), the edge stays sharp.
const CREASE = 0.85;

/** A geometry, from three numbers for each vertex and three vertices for each face. */
export function surface(vertices, faces, crease = CREASE) {
  const faceNormals = new Float32Array(faces.length);
  const meanNormals = new Float32Array(vertices.length);
  for (let face = 0; face < faces.length; face += 3) {
    const [a, b, c] = [3 * faces[face], 3 * faces[face + 1], 3 * faces[face + 2]];
    const edge = (end, axis) => vertices[end + (axis % 3)] - vertices[a + (axis % 3)];
    for (let axis = 0; axis < 3; axis++) {
      const part = edge(b, axis + 1) * edge(c, axis + 2) - edge(b, axis + 2) * edge(c, axis + 1);
      faceNormals[face + axis] = part;
      for (const vertex of [a, b, c]) meanNormals[vertex + axis] += part;
    }
  }
  const [positions, normals] = [[...vertices], [...meanNormals]];
  const product = (a, i, b, j) => a[i] * b[j] + a[i + 1] * b[j + 1] + a[i + 2] * b[j + 2];
  const corners = Uint32Array.from(faces, (vertex, corner) => {
    const [own, mean] = [corner - (corner % 3), 3 * vertex];
    const lengths = Math.sqrt(product(faceNormals, own, faceNormals, own) * product(meanNormals, mean, meanNormals, mean));
    if (product(faceNormals, own, meanNormals, mean) > crease * lengths) return vertex;
    // A corner at a sharp edge gets a vertex of its own.
    positions.push(vertices[mean], vertices[mean + 1], vertices[mean + 2]);
    normals.push(faceNormals[own], faceNormals[own + 1], faceNormals[own + 2]);
    return positions.length / 3 - 1;
  });
  let radius = 0;
  for (let at = 0; at < vertices.length; at += 3) radius = Math.max(radius, Math.sqrt(product(vertices, at, vertices, at)));
  return { positions: new Float32Array(positions), normals: new Float32Array(normals), corners, radius };
}

/** Turns an outline of [radius, z], from the bottom up, about z. A point given twice is a sharp edge. */
export function revolved(outline, sides, crease) {
  const angles = Array.from({ length: sides }, (_, side) => (Math.PI * (2 * side + 1)) / sides);
  const vertices = outline.flatMap(([radius, z]) => angles.flatMap((angle) => [radius * Math.cos(angle), radius * Math.sin(angle), z]));
  const faces = [];
  for (let ring = 1; ring < outline.length; ring++) {
    const [lower, upper] = [outline[ring - 1], outline[ring]];
    if (lower[0] === upper[0] && lower[1] === upper[1]) continue;
    for (let side = 0; side < sides; side++) {
      const [left, right] = [ring * sides + side, ring * sides + ((side + 1) % sides)];
      if (lower[0]) faces.push(left - sides, right - sides, right);
      if (upper[0]) faces.push(left - sides, right, left);
    }
  }
  return surface(vertices, faces, crease);
}

export function capsule(radius, halfLength, sides = 28) {
  const steps = sides / 4;
  const angles = Array.from({ length: steps + 1 }, (_, step) => (Math.PI * step) / (2 * steps));
  const bottom = angles.map((angle) => [radius * Math.sin(angle), -halfLength - radius * Math.cos(angle)]);
  const top = bottom.map(([across, z]) => [across, -z]).reverse();
  return revolved([...bottom, ...top.slice(halfLength ? 0 : 1)], sides);
}

// Each of these reaches 1 from its centre, along each axis.
export const SPHERE = capsule(1, 0, 40);
export const CYLINDER = revolved([[0, -1], [1, -1], [1, -1], [1, 1], [1, 1], [0, 1]], 36);
export const BOX = revolved([[0, -1], [Math.SQRT2, -1], [Math.SQRT2, 1], [0, 1]], 4, Infinity);
export const SQUARE = revolved([[Math.SQRT2, 0], [0, 0]], 4);

/** The radius of a ball about the solid's position that holds all of it. */
export const radiusOf = ({ geometry, scale }) => geometry.radius * Math.max(...scale);

/** How far each vertex of a solid is from a point, along a direction in the world. */
function coordinates({ geometry: { positions }, position, quaternion, scale }, from, along) {
  const [x, y, z] = rotate(inverse(quaternion), along).map((part, axis) => part * scale[axis]);
  const offset = dot(subtract(position, from), along);
  const found = new Float64Array(positions.length / 3);
  for (let at = 0; at < positions.length; at += 3) found[at / 3] = offset + x * positions[at] + y * positions[at + 1] + z * positions[at + 2];
  return found;
}

/** The `least` and the `most` corner of the box around these solids. */
export function bounds(solids) {
  const [least, most] = [Array(3).fill(Infinity), Array(3).fill(-Infinity)];
  for (const solid of solids) {
    AXES.forEach((along, axis) => {
      for (const value of coordinates(solid, [0, 0, 0], along)) {
        least[axis] = Math.min(least[axis], value);
        most[axis] = Math.max(most[axis], value);
      }
    });
  }
  return { least, most };
}

/** How far along a ray it first meets a solid, or Infinity. */
export function hitDistance(ray, solid) {
  if (distanceToRay(ray, solid.position) > radiusOf(solid)) return Infinity;
  // In these coordinates the ray is the z axis.
  const [x, y, z] = AXES.map((axis) => coordinates(solid, ray.origin, rotate(pointing(ray.direction), axis)));
  const area = (a, b) => x[b] * y[a] - x[a] * y[b];
  const { corners } = solid.geometry;
  let nearest = Infinity;
  for (let face = 0; face < corners.length; face += 3) {
    const [a, b, c] = [corners[face], corners[face + 1], corners[face + 2]];
    const [ofA, ofB, ofC] = [area(b, c), area(c, a), area(a, b)];
    if (ofA < 0 || ofB < 0 || ofC < 0) continue;
    const depth = (ofA * z[a] + ofB * z[b] + ofC * z[c]) / (ofA + ofB + ofC);
    if (depth > 0 && depth < nearest) nearest = depth;
  }
  return nearest;
}
