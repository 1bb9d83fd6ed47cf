// What a tab keeps across a reload.

const keyOf = (name) => `sage-sim ${location.pathname} ${name}`;

/** Returns what was kept under this name, or null. `current()` gives what to keep next time. */
export function kept(name, current) {
  addEventListener("pagehide", () => sessionStorage.setItem(keyOf(name), JSON.stringify(current())));
  return JSON.parse(sessionStorage.getItem(keyOf(name)));
}
