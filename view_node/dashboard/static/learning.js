// Each agent's return by episode, with the interventions marked.

import { $, html, rebuild } from "./dom.js";
import { Plot, fill } from "./plot.js";
import { colour, onTheme } from "./theme.js";

const INKS = ["blue", "green", "orange", "sky", "red", "grey"];
const SMOOTHING = 10;
const MOST_KEYS = 8;
const MOST_PLANNED = 40;
const PIN_PX = 16;

export class Learning {
  curves = [];
  changes = [];
  planned = [];
  marked = [];

  constructor() {
    const plot = new Plot($("learning-plot"), { min_border: 2, min_border_right: 12 });
    const layer = plot.layer.bind(plot);
    const [purple, upright] = [() => colour("purple"), ["x0", "y0", "x1", "y1"]];
    plot.axis("below", { min_interval: 1 });
    const grid = new Bokeh.Grid({ dimension: 1, ticker: plot.axis("left").ticker });
    plot.model.add_layout(plot.themed(grid, () => ({ grid_line_color: colour("faint") })));
    this.plot = plot;
    this.bands = layer(Bokeh.Patches, ["xs", "ys", "fill_color"], () => ({
      fill_alpha: 0.14,
      line_color: null,
    }));
    this.marks = layer(Bokeh.Segment, [...upright, "line_alpha"], () => ({
      line_color: purple(),
      line_width: 1.5,
      line_dash: [4, 3],
    }));
    this.dots = layer(Bokeh.Scatter, ["x", "y", "fill_color"], () => ({
      size: 4.5,
      fill_alpha: 0.4,
      line_color: null,
    }));
    this.lines = layer(Bokeh.MultiLine, ["xs", "ys", "line_color"], () => ({
      line_width: 2.25,
      line_join: "round",
    }));
    this.cursor = layer(Bokeh.Segment, upright, () => ({ line_color: colour("ink"), line_width: 2 }));
    this.pins = layer(Bokeh.Scatter, ["x", "y", "fill_color"], () => ({
      size: PIN_PX,
      line_color: purple(),
    }));
    this.numbers = layer(Bokeh.Text, ["x", "y", "text"], () => ({
      text_color: colour("card"),
      text_font: plot.font,
      text_font_size: "10px",
      text_font_style: "bold",
      text_align: "center",
      text_baseline: "middle",
    }));
    this.#explain(this.pins, ["what", "when"]);
    this.#explain(this.dots, ["agent", "episode", "return"]);
    plot.show();
    onTheme(() => this.#draw());
  }

  /** Show these columns on hovering. Bokeh writes a field's value as text. */
  #explain(layer, columns) {
    const source = layer.data_source;
    source.data = { ...source.data, ...Object.fromEntries(columns.map((key) => [key, []])) };
    const tooltips = columns.map((key) => [key, `@${key}`]);
    this.plot.model.add_tools(new Bokeh.HoverTool({ renderers: [layer], tooltips }));
  }

  setCurves(curves) {
    this.curves = curves;
    $("no-episodes").hidden = curves.length > 0;
    $("learning-plot").style.visibility = curves.length ? "" : "hidden";
    const names = curves.slice(0, MOST_KEYS).map(({ agent }) => agent);
    const key = (name, stroke) => html("span", { class: "key" }, stroke, name);
    rebuild($("agents-key"), names, () => [
      ...names.map((name, index) => {
        const stroke = html("i", { class: "stroke" });
        stroke.style.borderColor = `var(--${INKS[index % INKS.length]})`;
        return key(name, stroke);
      }),
      key("intervention", html("i", { class: "stroke change" })),
    ]);
    this.#draw();
  }

  /** `marked` is every episode with a change, including those too old to be among `changes`. */
  setSchedule(changes, marked, toCome) {
    Object.assign(this, { changes, marked });
    this.planned = toCome.filter(({ at }) => at?.episode !== undefined).slice(0, MOST_PLANNED);
    this.#draw();
  }

  /** In a replay, the episode that is showing. */
  setCursor(episode) {
    if (episode === this.episode) return;
    this.episode = episode;
    this.#drawCursor();
  }

  #drawCursor() {
    const { episode, plot } = this;
    if (episode === undefined) return;
    fill(this.cursor, [{ x0: episode, x1: episode, y0: plot.y.start, y1: plot.y.end }]);
  }

  #draw() {
    const [bands, dots, lines] = [[], [], []];
    let [low, high, last] = [0, -Infinity, 10];
    this.curves.forEach((curve, index) => {
      const { agent, width, points } = curve;
      const [firsts, lasts, mean, lows, highs] = [0, 1, 2, 3, 4].map((at) => points.map((each) => each[at]));
      const xs = firsts.map((first, at) => (first + lasts[at]) / 2);
      const ink = colour(INKS[index % INKS.length]);
      [low, high] = [Math.min(low, ...lows), Math.max(high, ...highs)];
      last = Math.max(last, ...xs);
      lines.push({ xs, ys: runningMean(mean, Math.ceil(SMOOTHING / width)), line_color: ink });
      if (width > 1) {
        const ys = [...highs, ...[...lows].reverse()];
        bands.push({ xs: [...xs, ...[...xs].reverse()], ys, fill_color: ink });
      }
      if (index >= MOST_KEYS) return;
      xs.forEach((x, at) => {
        const episode = width > 1 ? `${firsts[at]} to ${lasts[at]}` : `${x}`;
        dots.push({ x, y: mean[at], fill_color: ink, agent, episode, return: mean[at] });
      });
    });
    if (!(high > low)) high = low + 1;
    const soon = this.planned.filter(({ at }) => at.episode <= 2 * last);
    const pinned = high + 0.1 * (high - low);
    const pin = (x, what, text) => {
      const fill_color = colour(text ? "purple" : "card");
      return { x: x - 0.5, y: pinned, text, what, when: `episode ${x}`, fill_color };
    };
    const pins = [
      ...this.changes.map((change) => pin(change.episode, change.title, `${change.number}`)),
      ...soon.map(({ at, text, does }) => pin(at.episode, `will ${does}: ${text}`, "")),
    ];
    last = Math.max(last, ...pins.map(({ x }) => x));
    const floor = low - 0.04 * (high - low);
    this.plot.x.setv({ start: -0.5 - 0.025 * last, end: 1.03 * last });
    this.plot.y.setv({ start: floor, end: high + 0.18 * (high - low) });
    const mark = (episode, line_alpha) => {
      return { x0: episode - 0.5, x1: episode - 0.5, y0: floor, y1: pinned, line_alpha };
    };
    // Many marks are drawn fainter, so that the curve shows through them.
    const strength = Math.max(0.15, Math.min(1, 20 / this.marked.length));
    const marks = [...this.marked.map((x) => mark(x, strength)), ...soon.map(({ at }) => mark(at.episode, 0.4))];
    // Of pins that would overlap, the latest is drawn. Every one keeps its line.
    const room = (PIN_PX * last) / (0.85 * $("learning-plot").clientWidth);
    const spaced = [];
    for (const each of [...pins].sort((a, b) => b.text - a.text)) {
      if (spaced.every(({ x }) => Math.abs(x - each.x) >= room)) spaced.push(each);
    }
    const layers = { bands, dots, lines, marks, pins: spaced, numbers: spaced };
    for (const [layer, records] of Object.entries(layers)) fill(this[layer], records);
    this.#drawCursor();
  }
}

function runningMean(values, window) {
  return values.map((_, index) => {
    const part = values.slice(Math.max(0, index + 1 - window), index + 1);
    return part.reduce((sum, value) => sum + value, 0) / part.length;
  });
}
