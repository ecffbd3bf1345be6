// The labels and their pictures. The server searches and pages both.
import { call, labelPage } from "./api.js";
import { $, changed, element, latest, metadata, number } from "./dom.js";
import { notify } from "./notice.js";
import { tile } from "./picture.js";

const [LABELS, PICTURES] = [50, 24];
const [listing, showing] = [latest(), latest()];
let [chosen, first] = [null, 0];

export const refreshBrowse = () => Promise.all([listLabels(first), showPictures(chosen)]);

async function listLabels(offset) {
  const isLatest = listing();
  const { labels, total } = await labelPage({ search: $("filter").value, offset, limit: LABELS });
  if (!isLatest()) return;
  if (offset && !labels.length) return listLabels(0);
  first = offset;
  $("labels-shown").textContent = total ? `${number(offset + 1)}–${number(offset + labels.length)} of ${number(total)}` : "No labels";
  [$("labels-back").disabled, $("labels-next").disabled] = [!offset, offset + LABELS >= total];
  $("labels").replaceChildren(...[[null, ""], ...labels].map(([label, count]) => {
    const button = element("button", { ariaCurrent: label === chosen ? "true" : null }, label ?? "All pictures", element("small", {}, count));
    button.onclick = () => {
      $("labels").querySelector("[aria-current]")?.removeAttribute("aria-current");
      button.ariaCurrent = "true";
      return showPictures(label);
    };
    return element("li", {}, button);
  }));
  $("labels").scrollTop = 0;
}

async function showPictures(label, offset = 0) {
  const isLatest = showing();
  const pictures = await call("pictures", { label: (chosen = label), offset, limit: PICTURES + 1 });
  if (!isLatest()) return;
  if (label && !offset && !pictures.length) return showPictures(null);
  if (!offset) $("pictures").replaceChildren();
  $("shown").textContent = label ?? (offset || pictures.length ? "All pictures" : "There are no pictures yet");
  [$("rename").hidden, $("more").hidden] = [!label, pictures.length <= PICTURES];
  $("pictures").append(...pictures.slice(0, PICTURES).map((picture) => tile(picture, ...metadata(picture).slice(0, 2))));
}

$("rename").onclick = async () => {
  const [old, label] = [chosen, prompt("The label's new name", chosen)?.trim()];
  if (!label || label === old) return;
  const joins = (await call("pictures", { label, limit: 1 })).length > 0;
  if (joins && !confirm(`${label} exists. Joining the two cannot be undone. Join them?`)) return;
  await call("labels", { old, new: (chosen = label) }, { method: "PATCH" });
  notify(`Renamed ${old} to ${label}.`, !joins && (() => call("labels", { old: label, new: old }, { method: "PATCH" })));
  changed();
};

$("filter").oninput = () => listLabels(0);
$("labels-back").onclick = () => listLabels(first - LABELS);
$("labels-next").onclick = () => listLabels(first + LABELS);
$("more").onclick = () => showPictures(chosen, $("pictures").children.length);
