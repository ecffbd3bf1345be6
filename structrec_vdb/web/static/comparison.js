// An enrolled picture, laid on the photo where it matches.
import { fetchBlob, showBlob } from "./api.js";
import { $, latest, polygon, shape } from "./dom.js";
import { bounds, stageSize } from "./stage.js";

const SIDE = 800; // of the square that the picture is stretched to before it is warped
const opening = latest();
let shown = null;

export const cornersOf = (match) => match.outline ?? match.place;

export async function openComparison(match) {
  closeComparison();
  const isLatest = opening();
  const blob = await fetchBlob("thumbnail", { id: match.id, page: match.page, size: SIDE });
  if (!isLatest()) return;
  await showBlob($("enrolled"), blob);
  if (!isLatest()) return;
  shown = match;
  $("overlay").append(shape("g", { id: "differences" }, ...match.differences.map((each) => polygon(each, "difference"))));
  $("enrolled").hidden = $("comparison").hidden = false;
  lay();
}

export function closeComparison() {
  opening();
  shown = null;
  $("differences")?.remove();
  $("enrolled").hidden = $("comparison").hidden = true;
  $("frame").style.transform = "";
}

function lay() {
  if (!shown) return;
  const [width, height] = stageSize();
  const factor = $("frame").offsetWidth / width;
  $("enrolled").style.transform = warp(cornersOf(shown).map(([x, y]) => [x * factor, y * factor]));
  $("enrolled").style.opacity = $("blend").value / 100;
  $("differences").style.display = $("marks").checked ? "" : "none";
  // A small thing is brought closer, without showing what lies beyond the photo.
  const [x, y, wide, high] = bounds(shown.thing ?? cornersOf(shown));
  const zoom = Math.min(6, Math.max(1, 0.7 * Math.min(width / wide, height / high)));
  const shift = (middle) => Math.min(zoom - 1, Math.max(0, middle * zoom - 0.5)) * -100;
  $("frame").style.transform = `translate(${shift((x + wide / 2) / width)}%, ${shift((y + high / 2) / height)}%) scale(${zoom})`;
}

// The homography from the square to four corners (Heckbert).
function warp([[x0, y0], [x1, y1], [x2, y2], [x3, y3]]) {
  const [sumX, sumY] = [x0 - x1 + x2 - x3, y0 - y1 + y2 - y3];
  const determinant = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2);
  const g = (sumX * (y3 - y2) - (x3 - x2) * sumY) / determinant;
  const h = ((x1 - x2) * sumY - sumX * (y1 - y2)) / determinant;
  const across = [x1 - x0 + g * x1, y1 - y0 + g * y1, 0, g].map((value) => value / SIDE);
  const down = [x3 - x0 + h * x3, y3 - y0 + h * y3, 0, h].map((value) => value / SIDE);
  return `matrix3d(${[...across, ...down, 0, 0, 1, 0, x0, y0, 0, 1]})`;
}

$("blend").oninput = $("marks").onchange = lay;
new ResizeObserver(lay).observe($("frame"));
