// The run's state, in the header and in a banner.

import { $, write } from "./dom.js";

const LABELS = {
  connecting: "Connecting",
  waiting: "Waiting for agents",
  running: "Running",
  paused: "Paused",
  stalled: "Stalled",
  dead: "Dead",
  complete: "Finished",
  interrupted: "Stopped",
  failed: "Failed",
  replay: "Replay",
  lost: "Disconnected",
};
const BANNERS = {
  stalled: "The world has stopped reporting. What is shown is the last that it sent.",
  dead: "The run is dead: its Controller has stopped answering. What is shown is the last that it sent.",
  lost: "The dashboard's server is not answering, so what is shown is old. Trying again…",
  failed: "The run failed.",
  complete: "The run is over.",
  interrupted: "The run was stopped.",
};

export const isOver = (state) => ["complete", "interrupted", "failed"].includes(state);
export const isDown = (state) => ["stalled", "dead", "lost", "failed"].includes(state);

/** The run's trouble, which stands beside every score. */
export function showTrouble(phrases) {
  write($("trouble"), phrases.length ? `Trouble: ${phrases.join("; ")}` : "");
}

export function showCondition(state, detail = "") {
  if (document.body.dataset.state !== state) document.body.dataset.state = state;
  document.body.classList.toggle("down", isDown(state));
  write($("state"), LABELS[state] ?? state);
  const banner = [BANNERS[state], detail].filter(Boolean).join(" ");
  write($("banner"), banner);
  $("banner").hidden = !banner;
}
