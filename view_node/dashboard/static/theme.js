// Light or dark: the system's choice, until the button overrides it.

import { $ } from "./dom.js";
import { stored } from "./memory.js";

const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");
const listeners = [];
const colours = new Map();

/** A scene's colour name, or any of the style sheet's, as a canvas wants it. */
export function colour(name) {
  if (!colours.has(name)) {
    colours.set(name, getComputedStyle(root).getPropertyValue(`--${name}`).trim() || name);
  }
  return colours.get(name);
}

export function onTheme(listener) {
  listeners.push(listener);
}

function apply(theme) {
  root.dataset.theme = theme;
  colours.clear();
  for (const listener of listeners) listener();
}

const remembered = (theme) => stored("localStorage", "theme", theme);
const preferred = () => remembered() ?? (system.matches ? "dark" : "light");
apply(preferred());
system.addEventListener("change", () => apply(preferred()));
$("theme").addEventListener("click", () => {
  apply(remembered(root.dataset.theme === "dark" ? "light" : "dark"));
});
