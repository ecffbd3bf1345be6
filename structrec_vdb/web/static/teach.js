// "This is …": add the photo, or a part of it, to a label.
import { subject } from "./answer.js";
import { call } from "./api.js";
import { $, changed } from "./dom.js";
import { currentPhoto } from "./find.js";
import { notify } from "./notice.js";
import { stageSize } from "./stage.js";

let box = null;

const region = () => ($("teach-region").checked ? box : null);

function preview() {
  const [x, y, width, height] = region() ?? [0, 0, ...stageSize()];
  const [canvas, source, factor] = [$("teach-preview"), $("photo").naturalWidth / stageSize()[0], 480 / Math.max(width, height)];
  [canvas.width, canvas.height] = [width * factor, height * factor];
  canvas.getContext("2d").drawImage($("photo"), x * source, y * source, width * source, height * source, 0, 0, canvas.width, canvas.height);
}

$("teach").onclick = () => {
  const about = subject();
  box = about.box;
  $("teach-form").reset();
  $("teach-part").hidden = !box;
  // A wrong match may have outlined the wrong part, so that one is only offered.
  $("teach-region").checked = Boolean(box) && about.meant;
  preview();
  $("teach-dialog").showModal();
};

$("teach-region").onchange = preview;

$("teach-form").onsubmit = async (event) => {
  event.preventDefault();
  $("teach-dialog").close();
  const options = { label: $("teach-label").value.trim(), region: region()?.join(",") };
  const { status, id, label, note } = await call("pictures", options, { method: "POST", body: currentPhoto() });
  if (status === "added") notify(`Added to ${label}${note ? `; ${note}` : ""}.`, () => call("pictures", { id }, { method: "DELETE" }));
  else notify(`${label} has this picture already.`);
  changed();
};
