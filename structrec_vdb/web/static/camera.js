// The live camera. A frame is taken only when the last has been answered, so frames are dropped and never queue.
import { showAnswer } from "./answer.js";
import { call } from "./api.js";
import { $ } from "./dom.js";
import { capture, forgetPhoto, openPhoto, searchOptions } from "./find.js";
import { clearProblems } from "./notice.js";
import { showStage } from "./stage.js";

const SIDE = 800;
let stream = null;

async function start() {
  if (!navigator.mediaDevices) throw new Error("A browser offers the camera only on localhost or over HTTPS.");
  clearProblems();
  $("live").disabled = true;
  const wanted = { video: { facingMode: "environment", width: { ideal: 1280 } } };
  const own = (stream = await navigator.mediaDevices.getUserMedia(wanted).finally(() => ($("live").disabled = false)));
  try {
    $("video").srcObject = own;
    await $("video").play();
    forgetPhoto();
    showStage(true);
    $("live").textContent = "Hold this frame";
    while (stream === own) {
      const answer = await call("query", searchOptions(), { method: "POST", body: await capture($("video"), SIDE) });
      if (stream === own) showAnswer(answer, true);
      await new Promise((done) => requestAnimationFrame(done)); // which never comes while the page is hidden
    }
  } finally {
    if (stream === own) stopCamera();
  }
}

export function stopCamera() {
  for (const track of stream?.getTracks() ?? []) track.stop();
  if (stream) forgetPhoto(), ($("frame").hidden = true), ($("invitation").hidden = false);
  [stream, $("live").textContent] = [null, "Live camera"];
}

$("live").onclick = async () => (stream ? openPhoto(await capture($("video"), Infinity)) : start());
document.addEventListener("photochange", stopCamera);
