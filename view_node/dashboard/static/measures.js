// A tile for each measure: its mean over the run, and a rate's interval.

import { $, html, rebuild } from "./dom.js";
import { counted, number } from "./format.js";

const percent = (share, round) => `${round(1000 * share) / 10}%`;

export function showMeasures(measures) {
  rebuild($("measures"), measures, () =>
    Object.entries(measures).map(([name, { mean, episodes, low, high }]) => {
      const all = counted(episodes, "episode");
      const [figure, note] =
        low === null
          ? [number(mean), `mean of ${all}`]
          : [
              percent(mean, Math.round),
              `${number(Math.round(mean * episodes))} of ${all}; ` +
                `95% interval ${percent(low, Math.floor)} to ${percent(high, Math.ceil)}`,
            ];
      const parts = [html("p", { class: "figure" }, figure), html("p", { class: "note" }, note)];
      return html("div", { class: "tile" }, html("h2", {}, name), ...parts);
    }),
  );
}
