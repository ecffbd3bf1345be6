// Users' text reaches the page only through textContent and attributes, never as markup.
export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const polygon = (points, name) => shape("polygon", { points: points.join(" "), class: name });

export function caption(title, ...lines) {
  return element("div", {}, element("strong", {}, title), ...lines.map((line) => element("small", {}, line)));
}

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const metadata = (picture) => Object.entries(picture.metadata).map(([key, value]) => `${key}: ${value}`);

export function sizeOf(bytes) {
  const unit = Math.min(3, Math.floor(Math.log10(bytes || 1) / 3));
  return `${Number((bytes / 1000 ** unit).toPrecision(3))} ${["bytes", "KB", "MB", "GB"][unit]}`;
}

// For requests that overtake each other: each call gives a function that says whether it is still the latest.
export function latest() {
  let count = 0;
  return () => {
    const own = ++count;
    return () => own === count;
  };
}

// What the other modules listen for, after the collection has changed.
export const changed = () => document.dispatchEvent(new Event("collectionchange"));
