// Duplicates, group by group.
import { request, thumbnail } from "./api.js";
import { asCsv, decide, decided, filesOf, suggested } from "./decisions.js";
import { $, caption, counted, element, latest, number, polygon, shape, sizeOf } from "./dom.js";
import { clearProblems, notify } from "./notice.js";

const searching = latest();
let [groups, place, deletions] = [[], 0, []];

$("review-form").onsubmit = async (event) => {
  event.preventDefault();
  const isLatest = searching();
  const include = [$("edits").checked && "edit", $("views").checked && "view"].filter(Boolean).join(",");
  clearProblems();
  [$("review").hidden, $("download").hidden, groups] = [true, true, []];
  $("review-status").textContent = "Comparing pictures. A large collection takes minutes…";
  let response;
  do response = await request("duplicates", { include, wait: 20 }).catch((error) => (($("review-status").textContent = ""), Promise.reject(error)));
  while (response.status === 202 && isLatest());
  if (!isLatest()) return;
  groups = await response.json();
  $("review").hidden = $("download").hidden = !groups.length;
  $("review-status").textContent = "There are no duplicates.";
  if (groups.length) show(Math.max(0, groups.findIndex((group) => !decided(group))));
};

function show(wanted) {
  place = Math.min(groups.length - 1, Math.max(0, wanted));
  const { pictures } = groups[place];
  const files = filesOf(groups[place]);
  deletions = decided(groups[place]) ?? suggested(groups[place]);
  $("group").replaceChildren(...pictures.map((picture) => {
    const crops = pictures.filter((each) => !picture.relation && each.relation === "crop");
    const marks = [...crops.map((each) => polygon(each.outline, "outline")), ...picture.differences.map((each) => polygon(each, "difference"))];
    const overlay = shape("svg", { viewBox: `0 0 ${picture.width} ${picture.height}` }, ...(picture.region ? [] : marks));
    const title = picture.relation ? `${picture.relation} · similarity ${picture.similarity.toFixed(2)}` : "the best";
    const buttons = files.flatMap((file, n) => (file.picture === picture ? [fileButton(file, n)] : []));
    const view = element("div", { className: "view" }, thumbnail(picture.id, { size: 640 }), overlay);
    return element("li", {}, view, caption(title, `${picture.label} · ${picture.width} × ${picture.height}`), ...buttons);
  }));
  update();
  $("group-title").focus({ preventScroll: true });
}

function fileButton(file, n) {
  const facts = file.bytes ? `${sizeOf(file.bytes)} · ${file.modified.slice(0, 10)}` : file.path ? "missing" : "";
  const name = element("small", {}, file.path || "no file", element("br"), facts);
  return element("button", { className: "file", onclick: () => toggle(n) }, element("kbd", { hidden: n > 8 }, n + 1), element("b"), name);
}

function update() {
  const done = groups.filter(decided);
  const freed = done.flatMap((group) => filesOf(group).filter((_, n) => decided(group)[n]));
  const bytes = freed.reduce((sum, file) => sum + (file.bytes ?? 0), 0);
  $("review-status").textContent = `${number(done.length)} of ${counted(groups.length, "group")} decided: ${counted(freed.length, "file")} to delete, ${sizeOf(bytes)}`;
  $("group-title").textContent = `Group ${number(place + 1)} of ${number(groups.length)}${decided(groups[place]) ? " ✓" : ""}`;
  [$("group-back").disabled, $("group-next").disabled] = [!place, place === groups.length - 1];
  $("group").querySelectorAll(".file").forEach((button, n) => {
    button.ariaPressed = deletions[n];
    button.querySelector("b").textContent = deletions[n] ? "Delete" : "Keep";
  });
}

function toggle(n) {
  const files = filesOf(groups[place]);
  if (n >= files.length) return;
  const wanted = deletions.with(n, !deletions[n]);
  const isThere = (file) => file.bytes || !files.some((each) => each.bytes);
  if (!files.some((file, m) => isThere(file) && !wanted[m])) return notify("At least one file of a group stays.");
  deletions = wanted;
  if (decided(groups[place])) decide(groups[place], deletions);
  update();
}

function accept(chosen) {
  decide(groups[place], chosen);
  show(place + 1);
}

$("accept").onclick = () => accept(deletions);
$("keep-all").onclick = () => accept(deletions.map(() => false));
$("group-back").onclick = () => show(place - 1);
$("group-next").onclick = () => show(place + 1);
$("download").onclick = () => element("a", { href: URL.createObjectURL(asCsv(groups)), download: "duplicates.csv" }).click();

document.addEventListener("keydown", (event) => {
  if (!$("review").checkVisibility() || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const button = { arrowleft: "group-back", arrowright: "group-next", a: "accept", k: "keep-all" }[event.key.toLowerCase()];
  if (button) $(button).click();
  else if (/^[1-9]$/.test(event.key)) toggle(event.key - 1);
});
