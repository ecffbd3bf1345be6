// The photo that is asked about.
import { clearAnswer, showAnswer } from "./answer.js";
import { call, fetchBlob, showBlob } from "./api.js";
import { $, latest } from "./dom.js";
import { clearProblems, notify } from "./notice.js";
import { showStage, stageSize } from "./stage.js";

const SMALL_UPLOAD = 1e6; // bytes; nginx allows no more unless it is told to
const asking = latest();
let photo = null;
let shown = null;

export const currentPhoto = () => photo;
export const searchOptions = () => ({ all: $("all").checked, mirror: $("mirror").checked });

export function forgetPhoto() {
  asking();
  [photo, $("region").value] = [null, ""];
  clearAnswer("", null);
}

export async function openPhoto(file) {
  if (!file) return;
  document.dispatchEvent(new Event("photochange"));
  location.hash = "#find";
  forgetPhoto();
  photo = file;
  shown = showBlob($("photo"), file)
    .catch(async () => photo === file && showBlob($("photo"), await fetchBlob("preview", {}, { method: "POST", body: file })))
    .then(() => photo === file && showStage(false), () => {});
  await search();
}

// What an image or a video shows, as a JPEG of at most this many pixels along its longer side.
export function capture(source, side) {
  const [width, height] = [source.videoWidth ?? source.naturalWidth, source.videoHeight ?? source.naturalHeight];
  const factor = Math.min(1, side / Math.max(width, height));
  const canvas = new OffscreenCanvas(Math.round(width * factor), Math.round(height * factor));
  canvas.getContext("2d").drawImage(source, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
}

async function search() {
  if (!photo) return;
  const isLatest = asking();
  clearProblems();
  clearAnswer("Looking…", stageSize());
  try {
    const options = { ...searchOptions(), region: $("region").value, differences: true };
    const [answer] = await Promise.all([call("query", options, { method: "POST", body: photo }), shown]);
    if (isLatest()) showAnswer(answer);
  } catch (error) {
    await shown;
    if (!isLatest()) return;
    $("verdict").textContent = "";
    if (error.status !== 413 || photo.size < SMALL_UPLOAD || !$("photo").naturalWidth) throw error;
    await openSmaller();
  }
}

async function openSmaller() {
  let smaller = photo;
  for (let side = 2400; smaller.size >= SMALL_UPLOAD; side *= 0.8) smaller = await capture($("photo"), side);
  notify("The photo was too large to upload, so a smaller copy was used.");
  await openPhoto(smaller);
}

$("choose").onchange = $("camera").onchange = (event) => {
  const [file] = event.target.files;
  event.target.value = "";
  return openPhoto(file);
};
$("all").onchange = $("mirror").onchange = search;
$("region-form").onsubmit = (event) => (event.preventDefault(), search());
$("region-form").onreset = () => setTimeout(search);
document.addEventListener("collectionchange", search);
