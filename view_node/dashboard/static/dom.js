// Building the page. Everything from a run enters it as text, never as markup.

export const $ = (id) => document.getElementById(id);

function withContent(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

/** An attribute that is a function is a listener. Children that are empty or false are left out. */
export function html(tag, attributes = {}, ...children) {
  return withContent(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return withContent(node, attributes, children);
}

export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Rebuild a node's children only when `source` has changed, so that focus and scroll survive. */
export function rebuild(node, source, build) {
  const signature = JSON.stringify(source);
  if (node.builtFrom === signature) return false;
  node.builtFrom = signature;
  node.replaceChildren(...build());
  return true;
}

/** Keep one child for each item. `show(node, item)` fills it in, so a button survives a click. */
export function showEach(parent, items, keyOf, create, show) {
  const earlier = new Map([...parent.children].map((node) => [node.itemKey, node]));
  const nodes = items.map((item) => {
    const node = earlier.get(keyOf(item)) ?? Object.assign(create(item), { itemKey: keyOf(item) });
    earlier.delete(keyOf(item));
    show(node, item);
    return node;
  });
  for (const node of earlier.values()) node.remove();
  nodes.forEach((node, index) => {
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  });
}

/** A click listener that takes a double click as one. */
export const once = (listener) => (event) => event.detail > 1 || listener(event);

export function option(value, label = value) {
  return html("option", { value }, String(label));
}
