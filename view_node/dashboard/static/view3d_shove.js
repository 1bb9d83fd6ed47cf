// A drag that starts on a body aims a shove, and letting go gives it.

import { hitDistance } from "./view3d_geometry.js";
import { weightOf } from "./view3d_loads.js";
import { UP, add, cross, distance, distanceToRay, length, scaled, unit } from "./view3d_math.js";

// A shorter drag is a click, or a shove that was taken back.
const LEAST_PIXELS = 8;
const MOST_WEIGHTS = 3;
const HOVER_MS = 100;

export class ShoveGesture {
  /** `aimed` is the body and the force of the drag in progress, if it is long enough. */
  aimed = null;
  drag = null;
  onShove = null;

  /** The viewer gives its canvas, camera, bodies and size, and is told to `redraw`. */
  constructor(viewer) {
    this.viewer = viewer;
    const { canvas } = viewer;
    // Captured on the way down, so that the camera never hears of it.
    canvas.parentElement.addEventListener("pointerdown", (event) => this.#begin(event), true);
    canvas.addEventListener("pointermove", (event) => (this.drag ? this.#aim(event) : this.#hover(event)));
    canvas.addEventListener("pointerup", () => this.#release());
    canvas.addEventListener("pointercancel", () => this.cancel());
    addEventListener("keydown", ({ key }) => key === "Escape" && this.cancel());
  }

  cancel() {
    this.aimed = this.drag = null;
    this.viewer.redraw();
  }

  /** A limb is thin and moves, so a press near the followed body takes that. */
  #bodyAt(event) {
    const { camera, bodies, size, stage } = this.viewer;
    if (!this.onShove || !stage) return null;
    const ray = camera.rayThrough(event);
    const canMove = (body) => bodies.moves(body) && bodies.shapes.bodies[body].force;
    const solids = bodies.solids.filter(({ geom }) => canMove(geom.body));
    const depths = solids.map((solid) => hitDistance(ray, solid));
    const nearest = Math.min(...depths);
    if (nearest < Infinity) return solids[depths.indexOf(nearest)].geom.body;
    const { follow } = bodies.shapes;
    return canMove(follow) && distanceToRay(ray, bodies.centre(follow)) < size / 4 ? follow : null;
  }

  #hover(event) {
    if (event.buttons || event.timeStamp - this.hoveredAt < HOVER_MS) return;
    this.hoveredAt = event.timeStamp;
    this.viewer.canvas.classList.toggle("on-body", this.#bodyAt(event) !== null);
  }

  #begin(event) {
    const { canvas } = this.viewer;
    if (this.drag) return this.cancel();
    const body = event.target === canvas && event.button === 0 && event.isPrimary ? this.#bodyAt(event) : null;
    if (body === null) return;
    event.stopPropagation();
    canvas.setPointerCapture(event.pointerId);
    this.drag = { body, from: [event.clientX, event.clientY] };
  }

  /** Level with the floor; with Shift, in the upright plane that faces the camera. */
  #aim({ clientX, clientY, shiftKey }) {
    const { camera, bodies, size } = this.viewer;
    const { body, from } = this.drag;
    const pixels = [clientX - from[0], from[1] - clientY];
    const { eye, axes: [right, , ahead] } = camera.view;
    // The floor is foreshortened, so a pixel up the screen is a longer way over it.
    const away = scaled(cross(UP, right), 1 / Math.max(0.35, -ahead[2]));
    const way = add(scaled(right, pixels[0]), shiftKey ? UP : away, pixels[1]);
    const metres = length(way) * camera.metresPerPixel(distance(eye, bodies.centre(body)));
    const newtons = Math.min(metres / size, MOST_WEIGHTS) * weightOf(bodies, body);
    const digits = Math.max(0, 2 - Math.floor(Math.log10(newtons)));
    const rounded = () => scaled(unit(way), newtons).map((part) => +part.toFixed(digits) || 0);
    this.aimed = length(pixels) < LEAST_PIXELS ? null : { key: "aimed", body, force: rounded(), faded: 0 };
    this.viewer.redraw();
  }

  #release() {
    const { aimed } = this;
    this.cancel();
    if (aimed) this.onShove?.(this.viewer.bodies.shapes.bodies[aimed.body].force, aimed.force);
  }
}
