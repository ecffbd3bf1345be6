// The photo with its outlines, and the region that is dragged on it. Coordinates are the answer's pixels.
import { $, polygon, shape } from "./dom.js";

let size = null;

export const stageSize = () => size;

export function showStage(live) {
  $("invitation").hidden = true;
  $("frame").hidden = false;
  [$("video").hidden, $("photo").hidden, $("region-form").hidden] = [!live, live, live];
}

export function bounds(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => Math.min(size[axis], Math.max(0, point[axis]))));
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return [x, y, Math.max(...xs) - x, Math.max(...ys) - y].map(Math.round);
}

// Each thing has its `points`, `name`, `colour` and `tag`, and `choose` is called when it is tapped.
export function outline(newSize, things = []) {
  size = newSize;
  if (size) $("overlay").setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  $("overlay").replaceChildren(...things.map((thing) => {
    const [x, y, width, height] = bounds(thing.points);
    const usual = (16 * size[0]) / Math.max(200, $("frame").offsetWidth);
    const letters = Math.min(usual, 0.3 * height, (1.7 * width) / thing.tag.length);
    const [wide, middle, top] = [letters * (0.9 + 0.62 * thing.tag.length), x + width / 2, y + height / 2 - 0.7 * letters];
    const tag = shape("g", { class: "tag" },
      shape("rect", { x: middle - wide / 2, y: top, width: wide, height: 1.4 * letters, rx: 0.3 * letters }),
      shape("text", { x: middle, y: top + 0.7 * letters, "font-size": letters }, thing.tag));
    const attributes = { class: "thing", role: "button", tabindex: 0, "aria-label": thing.name };
    thing.node = shape("g", attributes, polygon(thing.points, "outline"), tag);
    thing.node.style.setProperty("--mark", thing.colour);
    thing.node.choose = thing.choose;
    thing.node.onkeydown = (event) => {
      if (["Enter", " "].includes(event.key)) event.preventDefault(), thing.choose();
    };
    return thing.node;
  }));
  if (size && typedRegion()) drawRegion(typedRegion());
}

export function typedRegion() {
  const box = $("region").value.split(",").map(Number);
  return box.length === 4 && box.every(Number.isFinite) ? box : null;
}

function drawRegion([x, y, width, height]) {
  $("overlay").querySelector(".region")?.remove();
  $("overlay").prepend(shape("rect", { x, y, width, height, class: "region" }));
}

$("overlay").onpointerdown = (down) => {
  if (!size || down.button) return;
  const [overlay, box] = [$("overlay"), $("overlay").getBoundingClientRect()];
  const at = (event) => [((event.clientX - box.x) / box.width) * size[0], ((event.clientY - box.y) / box.height) * size[1]];
  const isDrag = (event) =>
    $("video").hidden && Math.min(Math.abs(event.clientX - down.clientX), Math.abs(event.clientY - down.clientY)) > 8;
  overlay.setPointerCapture(down.pointerId);
  overlay.onpointermove = (event) => isDrag(event) && drawRegion(bounds([at(down), at(event)]));
  overlay.onlostpointercapture = () => (overlay.onpointermove = overlay.onpointerup = null);
  overlay.onpointerup = (event) => {
    if (isDrag(event)) {
      $("region").value = bounds([at(down), at(event)]).join(",");
      $("region-form").requestSubmit();
    } else {
      (down.target.closest(".thing")?.choose ?? (() => $("close-comparison").click()))();
    }
  };
};
