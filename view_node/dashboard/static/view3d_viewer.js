// The canvas of the 3-D view, its camera and its buttons. It draws only when something has changed.

import { html, write } from "./dom.js";
import { onTheme } from "./theme.js";
import { Bodies } from "./view3d_bodies.js";
import { Camera } from "./view3d_camera.js";
import { bounds } from "./view3d_geometry.js";
import { Loads } from "./view3d_loads.js";
import { add, distance, mix, subtract } from "./view3d_math.js";
import { countRays, scanSolids } from "./view3d_rays.js";
import { Renderer } from "./view3d_renderer.js";
import { ShoveGesture } from "./view3d_shove.js";
import { Stage } from "./view3d_stage.js";

const FIRST_VIEW = { azimuth: -1.03, elevation: 0.3, distance: 5.2 };
// A robot with a lidar is seen from further and higher, with what it looks at.
const LIDAR_VIEW = { azimuth: -1.15, elevation: 0.71, distance: 24 };
// How long the camera takes to catch up. It is slower in height, so that it does not bob.
const FOLLOW_MS = [120, 120, 600];
// The bodies move smoothly between frames that are no further apart than this.
const MOST_SMOOTHED_MS = 120;
const MOST_SMOOTHED_TICKS = 25;
// With no graphics card, drawing takes the cores that the run may need.
const SOFTWARE_FRAME_MS = 80;

export class Viewer {
  isFollowing = true;
  drawnAt = -Infinity;

  constructor(box, gl) {
    this.canvas = gl.canvas;
    this.renderer = new Renderer(gl);
    this.#addControls(box);
    this.camera = new Camera(this.canvas, () => this.redraw());
    this.gesture = new ShoveGesture(this);
    new ResizeObserver(([{ contentRect }]) => this.#resize(contentRect)).observe(box);
    new IntersectionObserver((entries) => {
      this.inView = entries.at(-1).isIntersecting;
      this.redraw();
    }).observe(box);
    // This asks the browser to restore it.
    this.canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    this.canvas.addEventListener("webglcontextrestored", () => {
      this.renderer = new Renderer(gl);
      this.redraw();
    });
    onTheme(() => this.redraw());
  }

  #addControls(box) {
    const button = (label, click, attributes) => html("button", { click, ...attributes }, label);
    this.followButton = button("Follow", () => this.#follow(!this.isFollowing), { "aria-pressed": true });
    const toggleScreen = () => (document.fullscreenElement ? document.exitFullscreen() : box.requestFullscreen());
    const screenButton = document.fullscreenEnabled && button("Full screen", toggleScreen);
    const tools = html("div", { class: "tools" }, this.followButton, button("Reset view", () => this.#resetView()), screenButton);
    this.words = { labels: html("div", { class: "labels" }), legend: html("div", { class: "legend" }) };
    this.hint = html("p", { class: "note hint" });
    box.append(this.canvas, this.words.labels, this.words.legend, tools, this.hint);
  }

  setShove(onShove) {
    this.gesture.onShove = onShove;
    write(this.hint, `Drag to orbit, and scroll to zoom.${onShove ? " Drag the robot to shove it." : ""}`);
  }

  setShapes(shapes) {
    this.gesture.cancel();
    this.stage = this.frame = null;
    this.bodies = shapes && new Bodies(shapes);
    this.renderer.clear();
  }

  show(frame) {
    const [earlier, now] = [this.frame, performance.now()];
    const ticks = earlier?.episode === frame.episode ? frame.tick - earlier?.tick : NaN;
    const followsOn = ticks >= 0 && ticks <= MOST_SMOOTHED_TICKS;
    const sinceLast = now - this.arrivedAt;
    this.smoothingMs = followsOn && sinceLast < MOST_SMOOTHED_MS && !this.renderer.isSoftware ? sinceLast : 0;
    [this.frame, this.arrivedAt] = [frame, now];
    this.bodies.headFor(frame.poses);
    if (!followsOn) {
      this.bodies.advance(1);
      if (!this.stage) this.#setStage();
      if (!(ticks > 0)) this.stage.clearTrack();
      if (this.isFollowing) this.camera.target = this.#focus();
    }
    this.redraw();
  }

  /** Everything is scaled to the robot as it first appears. */
  #setStage() {
    const { bodies } = this;
    const robot = bodies.solidsWith(bodies.shapes.follow).filter(({ geom }) => geom.kind !== "plane");
    const { least, most } = robot.length ? bounds(robot) : { least: add(this.#followed, [1, 1, 1], -0.5), most: add(this.#followed, [1, 1, 1], 0.5) };
    this.size = distance(least, most) / 2;
    this.offset = subtract(mix(least, most, 0.5), this.#followed);
    this.stage = new Stage(bodies, this.size);
    this.loads = new Loads(bodies, this.size, this.words);
    this.#resetView();
  }

  get #followed() {
    return this.bodies.poses[this.bodies.shapes.follow].position;
  }

  /** Where a camera that follows should look. */
  #focus() {
    const focus = add(this.#followed, this.offset);
    if (this.stage.hasFloor) focus[2] = Math.max(focus[2], this.stage.level + this.size / 5);
    return focus;
  }

  #follow(isFollowing) {
    this.isFollowing = this.followButton.ariaPressed = isFollowing;
    this.camera.canPan = !isFollowing;
    this.redraw();
  }

  #resetView() {
    if (!this.stage) return;
    this.camera.reset(this.#focus(), this.size, this.bodies.shapes.lidars.length ? LIDAR_VIEW : FIRST_VIEW, this.stage.hasFloor);
    this.#follow(true);
  }

  #resize({ width, height }) {
    if (!width || !height) return;
    const density = Math.min(devicePixelRatio, this.renderer.isSoftware ? 1 : 2);
    Object.assign(this.canvas, { width: Math.ceil(width * density), height: Math.ceil(height * density) });
    // A resized canvas is blank, so this cannot wait its turn.
    this.drawnAt = -Infinity;
    this.redraw();
  }

  redraw() {
    this.request ??= requestAnimationFrame(() => {
      this.request = null;
      if (!this.stage || !this.inView) return;
      const now = performance.now();
      const isTooSoon = this.renderer.isSoftware && now - this.drawnAt < SOFTWARE_FRAME_MS;
      if (isTooSoon || !this.#draw(now)) this.redraw();
    });
  }

  /** Returns whether everything has come to rest. */
  #draw(now) {
    const { bodies, camera, frame, size, stage } = this;
    const share = this.smoothingMs ? Math.min(1, (now - this.arrivedAt) / this.smoothingMs) : 1;
    bodies.advance(share);
    const goal = this.isFollowing ? this.#focus() : camera.target;
    camera.target = camera.target.map((part, axis) => goal[axis] + (part - goal[axis]) * Math.exp((this.drawnAt - now) / FOLLOW_MS[axis]));
    this.drawnAt = now;
    stage.extendTrack(this.#followed);
    const forces = [this.gesture.aimed, ...(frame.forces ?? [])].filter(Boolean);
    const scans = frame.scans ?? [];
    const solids = [...stage.solids(camera), ...this.loads.show({ ...frame, forces }, camera), ...scanSolids(scans, bodies, size)];
    this.renderer.draw(solids, camera.view, stage.surroundings(this.#focus(), camera));
    this.canvas.dataset.rays = countRays(scans);
    if (share === 1) this.canvas.dataset.tick = frame.tick;
    return share === 1 && distance(goal, camera.target) < size / 200;
  }
}
