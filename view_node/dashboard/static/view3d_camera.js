// A camera that orbits a target, and the drags, pinches and scrolls that move it.

import { UP, add, clamp, cross, direction, distance, dot, scaled, subtract, unit } from "./view3d_math.js";

const FIELD_OF_VIEW = (32 * Math.PI) / 180;
const STEEPEST = Math.PI / 2 - 0.001;
const ZOOM_PER_PIXEL = 1.0005;
// A wheel counts in pixels, lines or pages.
const PIXELS_PER_STEP = [1, 16, 100];

/** The axes of a view in this direction: to the right, up, and ahead. */
export function axesTowards(ahead) {
  const right = unit(cross(ahead, UP));
  return [right, cross(right, ahead), ahead];
}

export class Camera {
  canPan = false;
  pointers = new Map();

  /** It ignores the reader until it is `reset`. */
  constructor(canvas, onMove) {
    Object.assign(this, { canvas, onMove });
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, [event.clientX, event.clientY]);
    });
    canvas.addEventListener("pointermove", (event) => this.#drag(event));
    for (const end of ["pointerup", "pointercancel"]) canvas.addEventListener(end, ({ pointerId }) => this.pointers.delete(pointerId));
    canvas.addEventListener("wheel", (event) => this.#scroll(event), { passive: false });
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  }

  /** `size` is the robot's radius, and `distance` is in those. */
  reset(target, size, { azimuth, elevation, distance }, hasFloor) {
    Object.assign(this, { target, size, azimuth, elevation, distance: distance * size });
    this.lowest = hasFloor ? 0.02 : -STEEPEST;
  }

  get aspect() {
    return this.canvas.width / this.canvas.height;
  }

  /** The view, as the renderer takes it. The field of view spans the shorter side of the canvas. */
  get view() {
    const ahead = scaled(direction(this.azimuth, this.elevation), -1);
    const zoom = Math.min(1, this.aspect) / Math.tan(FIELD_OF_VIEW / 2);
    const eye = add(this.target, ahead, -this.distance);
    return { eye, axes: axesTowards(ahead), zoom: [zoom / this.aspect, zoom], near: this.size / 10, far: 400 * this.size, hasPerspective: true };
  }

  /** Where a point is on the canvas, from -1 to 1 rightwards and upwards, and whether it is ahead. */
  project(point) {
    const { eye, axes, zoom } = this.view;
    const [x, y, depth] = axes.map((axis) => dot(axis, subtract(point, eye)));
    return { x: (zoom[0] * x) / depth, y: (zoom[1] * y) / depth, isAhead: depth > 0 };
  }

  rayThrough({ offsetX, offsetY }) {
    const { eye, axes: [right, up, ahead] } = this.view;
    const [x, y] = scaled([offsetX - this.canvas.clientWidth / 2, this.canvas.clientHeight / 2 - offsetY], this.metresPerPixel(1));
    return { origin: eye, direction: unit(add(add(ahead, right, x), up, y)) };
  }

  metresPerPixel(depth) {
    return (2 * depth) / (this.view.zoom[1] * this.canvas.clientHeight);
  }

  #drag(event) {
    const [from, to] = [this.pointers.get(event.pointerId), [event.clientX, event.clientY]];
    if (!from || !this.target) return;
    const other = [...this.pointers.values()].find((pointer) => pointer !== from);
    this.pointers.set(event.pointerId, to);
    const way = subtract(to, from);
    if (other) {
      this.#zoom(distance(from, other) / distance(to, other) || 1);
      this.#pan(scaled(way, 0.5));
    } else if (event.buttons & 4) this.#zoom(ZOOM_PER_PIXEL ** (10 * way[1]));
    else if (event.buttons & 2 || event.shiftKey || event.ctrlKey || event.metaKey) this.#pan(way);
    else this.#orbit(way);
    this.onMove();
  }

  #scroll(event) {
    if (!this.target) return;
    event.preventDefault();
    // A pinch on a touchpad comes as a slow scroll with Ctrl.
    this.#zoom(ZOOM_PER_PIXEL ** (event.deltaY * PIXELS_PER_STEP[event.deltaMode] * (event.ctrlKey ? 10 : 1)));
    this.onMove();
  }

  #orbit(pixels) {
    const [across, down] = scaled(pixels, (2 * Math.PI) / this.canvas.clientHeight);
    this.azimuth -= across;
    this.elevation = clamp(this.elevation + down, this.lowest, STEEPEST);
  }

  #pan(pixels) {
    if (!this.canPan) return;
    const [right, up] = this.view.axes;
    const [across, down] = scaled(pixels, this.metresPerPixel(this.distance));
    this.target = add(add(this.target, right, -across), up, down);
  }

  #zoom(factor) {
    this.distance = clamp(this.distance * factor, this.size / 2, 60 * this.size);
  }
}
