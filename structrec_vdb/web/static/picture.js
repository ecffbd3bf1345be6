// One enrolled picture: its files, metadata and relatives.
import { call, thumbnail } from "./api.js";
import { $, caption, changed, counted, element, latest } from "./dom.js";
import { clearProblems, notify } from "./notice.js";

const opening = latest();

export function tile(picture, ...lines) {
  const button = element("button", { onclick: () => openPicture(picture.id) }, thumbnail(picture.id), caption(picture.label, ...lines));
  return element("li", {}, button);
}

export async function openPicture(id) {
  const isLatest = opening();
  const [picture] = await call("pictures", { where: `id=${id}` });
  if (!picture) throw new Error("This picture has been removed.");
  if (!isLatest()) return;
  clearProblems();
  $("picture-title").textContent = $("new-label").value = picture.label;
  $("picture-view").replaceChildren(thumbnail(id, { size: 800 }));
  const facts = [["id", id], ["size", `${picture.width} × ${picture.height}`], ...(picture.region ? [["region", picture.region.join(",")]] : [])];
  facts.push(...picture.paths.map((path) => ["file", path]), ...Object.entries(picture.metadata));
  $("picture-facts").replaceChildren(...facts.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
  $("relabel-form").onsubmit = (event) => (event.preventDefault(), relabel(picture, $("new-label").value.trim()));
  $("remove").onclick = () => remove(picture);
  $("similar-title").textContent = "Looking for similar pictures…";
  $("similar").replaceChildren();
  if (!$("picture-dialog").open) $("picture-dialog").showModal();

  const similar = (await call("similar", { id })).filter((each) => each.id !== id);
  if (!isLatest()) return;
  $("similar-title").textContent = similar.length ? counted(similar.length, "similar picture") : "No similar pictures";
  const relation = (each) => (each.original && each.relation !== "view" ? `the original of this ${each.relation}` : each.relation);
  $("similar").replaceChildren(...similar.map((each) => tile(each, relation(each))));
}

async function relabel({ id, label: old }, label) {
  await call("pictures", { id, label }, { method: "PATCH" });
  $("picture-dialog").close();
  notify(`Relabelled as ${label}.`, () => call("pictures", { id, label: old }, { method: "PATCH" }));
  changed();
}

async function remove({ id, label }) {
  if (!confirm(`Remove this picture of ${label} from the collection? Its file stays.`)) return;
  await call("pictures", { id }, { method: "DELETE" });
  $("picture-dialog").close();
  notify(`Removed a picture of ${label}.`);
  changed();
}
