// An answer: its outlines, its table of counts, and the cards of its pictures.
import { thumbnail } from "./api.js";
import { closeComparison, cornersOf, openComparison } from "./comparison.js";
import { $, caption, counted, element, metadata } from "./dom.js";
import { openPicture } from "./picture.js";
import { bounds, outline, typedRegion } from "./stage.js";

const EVIDENCE = 0.05; // the confidence below which a runner-up is folded away
let things = [];
let chosen = null;
let counting = false;

const colourOf = (number) => `hsl(${(155 + number * 137.5) % 360} 85% 52%)`;

// The part of the photo that "This is …" would be about, and whether the user has pointed at it.
export function subject() {
  const thing = chosen ?? (counting ? null : things[0]);
  if (typedRegion() && !(counting && chosen)) return { box: typedRegion(), meant: true };
  return { box: thing ? bounds(thing.points) : null, meant: counting };
}

export function clearAnswer(verdict, size) {
  closeComparison();
  outline(size);
  [$("verdict").textContent, $("detail").textContent, things, chosen] = [verdict, "", [], null];
  $("matches").replaceChildren();
  $("counts").hidden = $("folded").hidden = $("teaching").hidden = true;
}

export function showAnswer(answer, live = false) {
  const named = [answer.label, ...answer.tied];
  const found = answer.objects ?? answer.matches.filter((match) => named.includes(match.label));
  const labels = [...new Set(found.map((match) => match.label))];
  counting = Boolean(answer.objects?.length);
  if (counting) labels.sort((a, b) => answer.counts[b] - answer.counts[a] || a.localeCompare(b));
  clearAnswer(counting ? `${counted(found.length, "thing")} of ${counted(labels.length, "label")}` : labels.join(" or ") || "Unknown");
  const remark = counting && !live ? "Tap one to check it. " : answer.reason ? `Why: ${answer.reason}. ` : "";
  $("detail").textContent = `${remark}Answered in ${Math.round(answer.elapsed_ms)} ms.`;

  things = found.filter((match) => match.thing).map((match) => {
    const number = labels.indexOf(match.label);
    const tag = counting && !live ? `${number + 1}` : match.label;
    const thing = { match, points: match.thing, name: match.label, colour: colourOf(number), tag };
    return Object.assign(thing, { choose: () => live || choose(thing) });
  });
  outline(answer.size, things);
  if (counting) showCounts(labels, answer.counts);
  if (live) return;
  $("teaching").hidden = false;
  hint();
  if (counting) return;

  const others = answer.matches.filter((match) => !found.includes(match));
  const isEvident = (match, rank) => match.confidence >= EVIDENCE || (!rank && !found.length);
  const folded = others.filter((match, rank) => !isEvident(match, rank));
  $("matches").replaceChildren(
    ...found.map((match) => card(match, colourOf(labels.indexOf(match.label)))),
    ...others.filter(isEvident).map((match, rank) => card(match, null, found.length || rank ? "" : "Nearest: ")));
  $("folded").hidden = !folded.length;
  $("folded").firstChild.textContent = `${counted(folded.length, "other picture")}, with no evidence`;
  $("folded").lastChild.replaceChildren(...folded.map((match) => card(match)));
}

function card(match, colour, prefix = "") {
  const facts = [`confidence ${match.confidence.toFixed(2)}`, ...(match.inliers ? [counted(match.inliers, "matching point")] : [])];
  const tied = match.tied.length ? [`fits equally: ${match.tied.join(", ")}`] : [];
  const compare = element("button", { onclick: () => openComparison(match), hidden: !cornersOf(match) }, "Compare");
  const open = element("button", { onclick: () => openPicture(match.id) }, "Open");
  const text = caption(prefix + match.label, ...facts, ...tied, ...metadata(match));
  text.append(element("div", { className: "actions" }, compare, open));
  const item = element("li", { className: colour ? "" : "faint" }, thumbnail(match.id, { page: match.page }), text);
  if (colour) item.style.setProperty("--mark", colour);
  return item;
}

function showCounts(labels, counts) {
  $("counts").hidden = false;
  $("counts").tBodies[0].replaceChildren(...labels.map((label, number) => {
    const own = things.filter((thing) => thing.name === label);
    const badge = element("span", { className: "badge" }, number + 1);
    badge.style.setProperty("--mark", colourOf(number));
    // Each press goes on to the label's next thing.
    const button = element("button", { onclick: () => own[(own.indexOf(chosen) + 1) % own.length].choose() }, badge, label);
    const light = (on) => () => things.forEach((thing) => thing.node.classList.toggle("dim", on && thing.name !== label));
    const row = element("tr", { onmouseenter: light(true), onmouseleave: light(false) });
    row.append(element("td", {}, button), element("td", {}, counts[label]));
    return row;
  }));
}

function choose(thing) {
  chosen = thing;
  for (const each of things) each.node.classList.toggle("chosen", each === thing);
  if (counting) $("matches").replaceChildren(...(thing ? [card(thing.match, thing.colour)] : []));
  hint();
  return thing ? openComparison(thing.match) : closeComparison();
}

function hint() {
  const about = counting && !chosen ? "Missed one? Drag a region round it." : things.length ? "Wrong? Say what it is." : "Teach it.";
  $("teach-hint").textContent = about;
  $("teach").disabled = counting && !chosen && !typedRegion();
}

$("close-comparison").onclick = () => choose(null);
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !document.querySelector("dialog[open]")) choose(null);
});
