// The 3-D view. Its other scripts are loaded only once a task has shapes.

import { html } from "./dom.js";

const NO_WEBGL = "The 3-D view needs WebGL 2, which this browser lacks or has turned off.";

export class View3D {
  shapes = null;
  onShove = null;

  constructor(box) {
    this.box = box;
  }

  /** Null hides the view. */
  setShapes(shapes) {
    [this.shapes, this.frame] = [shapes, null];
    this.box.hidden = !shapes;
    this.viewer?.setShapes(shapes);
    if (shapes) this.loading ??= this.#load();
  }

  /** A frame has a tick, an episode and poses, and perhaps forces, masses, motors and scans. */
  show(frame) {
    this.frame = frame;
    if (this.shapes) this.viewer?.show(frame);
  }

  /** `onShove(variable, force)` lets the reader shove a body, and null stops that. */
  setShove(onShove) {
    this.onShove = onShove;
    this.viewer?.setShove(onShove);
  }

  async #load() {
    const gl = html("canvas", { role: "img", "aria-label": "The world in 3-D" }).getContext("webgl2");
    if (!gl) return this.box.append(html("p", { class: "problem", role: "alert" }, NO_WEBGL));
    const { Viewer } = await import("./view3d_viewer.js");
    this.viewer = new Viewer(this.box, gl);
    this.viewer.setShove(this.onShove);
    this.viewer.setShapes(this.shapes);
    if (this.frame) this.show(this.frame);
  }
}
