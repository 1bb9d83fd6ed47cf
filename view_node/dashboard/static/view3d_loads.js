// What acts on the bodies: an arrow for each outside force, changed masses, and weak motors.

import { html, rebuild, showEach, write } from "./dom.js";
import { counted, number } from "./format.js";
import { CYLINDER, revolved } from "./view3d_geometry.js";
import { add, clamp, length, pointing, scaled, toWorld, unit } from "./view3d_math.js";
import { rgb, solid } from "./view3d_renderer.js";

const GRAVITY = 9.81;
const MOST_LABELS = 5;
// The tip of an arrow's head is at the origin.
const HEAD = revolved([[0, -1 / 4], [1 / 12, -1 / 4], [1 / 12, -1 / 4], [0, 0]], 24);
const WEIGHT = revolved([[0, 0], [0.75, 0], [0.55, 0.8], [0, 0.8]], 4, Infinity);
const RING = revolved([[0.12, 0], [0.1, 0]], 40);
const GLOSS = 30;

/** An arrow grows by the robot's radius for each time its weight that the force is. */
export const weightOf = (bodies, body) => GRAVITY * (bodies.massWith(body) || 1);

const strengthInWords = (share) => (share > 0 ? `at ${number(100 * share)}% strength` : "limp");

export class Loads {
  /** `labels` and `legend` are the page's elements for the words. */
  constructor(bodies, size, { labels, legend }) {
    Object.assign(this, { bodies, size, labels, legend });
  }

  /** Writes the words and tints the bodies. Returns the solids to draw. */
  show({ forces = [], masses = [], motors = [] }, camera) {
    const payloads = masses.length <= MOST_LABELS ? masses : [];
    const marks = [...forces.map((force) => this.#arrow(force)), ...payloads.map((payload) => this.#weight(payload))];
    this.#showLabels(marks.slice(0, 2 * MOST_LABELS).map(({ label }) => label), camera);
    this.#tintWeak(motors);
    const lines = this.#motorsInWords(motors);
    if (masses.length > MOST_LABELS) lines.push(`${masses.length} masses changed`);
    rebuild(this.legend, lines, () => lines.map((line) => html("span", { class: "label" }, line)));
    const limp = motors.filter(([, share]) => share <= 0);
    return [...marks.flatMap(({ solids }) => solids), ...limp.map(([motor]) => this.#ring(motor, camera))];
  }

  #arrow({ body, force, faded, key = body }) {
    const { bodies, size } = this;
    const [origin, along] = [bodies.centre(body), unit(force)];
    const reach = size * (0.6 + Math.min(3, length(force) / weightOf(bodies, body)));
    const [tip, halfShaft] = [add(origin, along, reach), (reach - size / 4) / 2];
    const opacity = faded ? 0.55 * (1 - faded) : 1;
    // The shadow tells where it points.
    const shared = { quaternion: pointing(along), colour: rgb("purple"), opacity, gloss: GLOSS, glow: 0.35, castsShadow: !faded };
    const shaft = solid(CYLINDER, { ...shared, position: add(origin, along, halfShaft), scale: [size / 32, size / 32, halfShaft] });
    const head = solid(HEAD, { ...shared, position: tip, scale: [size, size, size] });
    return { solids: [shaft, head], label: { key: `force ${key}`, text: `${number(+length(force).toPrecision(3))} N`, body, at: tip, faded } };
  }

  /** It only marks an added mass, which the physics has at the body's own centre of mass. */
  #weight([body, added]) {
    const { bodies, size } = this;
    const width = added > 0 ? 0.3 * size * Math.cbrt(Math.min(2, added / bodies.massWith(body))) : 0;
    const pose = { position: bodies.top(body), quaternion: bodies.poses[body].quaternion };
    const weight = solid(WEIGHT, { ...pose, scale: [width, width, width], colour: rgb("purple"), gloss: GLOSS, castsShadow: true });
    const text = `${bodies.shapes.bodies[body].name} ${added > 0 ? "+" : ""}${number(+added.toPrecision(3))} kg`;
    return { solids: width ? [weight] : [], label: { key: `mass ${body}`, text, body, at: toWorld(pose, [0, 0, width]), faded: 0 } };
  }

  /** A ring, which nothing hides, marks a limp motor. */
  #ring(motor, camera) {
    const { bodies, size } = this;
    const { body, position } = bodies.shapes.motors[motor];
    const pose = { position: toWorld(bodies.poses[body], position), quaternion: pointing(scaled(camera.view.axes[2], -1)) };
    return solid(RING, { ...pose, scale: [size, size, size], colour: rgb("red"), isLit: false, isOnTop: true });
  }

  #showLabels(labels, camera) {
    const ahead = labels.map((label) => ({ ...label, at: camera.project(label.at) })).filter(({ at }) => at.isAhead);
    const percent = (value) => `${clamp(50 + 50 * value, 12, 88)}%`;
    showEach(this.labels, ahead, ({ key }) => key, () => html("span", { class: "label" }), (node, { text, body, at, faded }) => {
      write(node, text);
      // It lies on the side that is away from the body, so that it hides nothing.
      const centre = camera.project(this.bodies.centre(body));
      const angle = Math.atan2(centre.y - at.y, camera.aspect * (at.x - centre.x));
      node.style.translate = `${75 * Math.cos(angle) - 50}% ${100 * Math.sin(angle) - 50}%`;
      Object.assign(node.style, { left: percent(at.x), top: percent(-at.y), opacity: faded ? 0.7 * (1 - faded) : 1 });
    });
  }

  /** The weaker a motor, the more its body is tinted. */
  #tintWeak(motors) {
    const shares = new Map();
    for (const [motor, share] of motors) {
      const { body } = this.bodies.shapes.motors[motor];
      shares.set(body, Math.max(shares.get(body) ?? 0, Math.min(1, 1.15 - share)));
    }
    this.bodies.tint(shares, rgb("red"));
  }

  /** Many motors that are equally weak share a line. The weakest come first. */
  #motorsInWords(motors) {
    const all = this.bodies.shapes.motors;
    const names = new Map();
    for (const [motor, share] of [...motors].sort((a, b) => a[1] - b[1])) {
      const words = strengthInWords(+share.toPrecision(2));
      names.set(words, [...(names.get(words) ?? []), all[motor].strength.replace(/_strength$/, "")]);
    }
    const lines = [...names].map(([words, which]) => {
      const many = which.length === all.length ? "all motors" : counted(which.length, "motor");
      return `${which.length > 2 ? many : which.join(" and ")} ${words}`;
    });
    return lines.length > MOST_LABELS ? [...lines.slice(0, MOST_LABELS - 1), "and other weak motors"] : lines;
  }
}
