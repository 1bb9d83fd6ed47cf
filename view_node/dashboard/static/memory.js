// What the browser keeps across a reload.

/** Stores the text, if one is given, and returns what is stored. A browser may be set to refuse. */
export function stored(storage, key, text) {
  try {
    if (text) window[storage].setItem(key, text);
    return window[storage].getItem(key);
  } catch {
    return text ?? null;
  }
}

/** Returns what this tab kept under this name, or null. `current()` gives what to keep next time. */
export function kept(name, current) {
  const key = `sage-sim ${location.pathname} ${name}`;
  addEventListener("pagehide", () => stored("sessionStorage", key, JSON.stringify(current())));
  return JSON.parse(stored("sessionStorage", key));
}
