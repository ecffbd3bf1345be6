// Failures, and the notice of the last change with its undo.
import { $, changed } from "./dom.js";

export function clearProblems() {
  $("problem").hidden = $("picture-problem").hidden = true;
}

export function notify(text, undo) {
  $("notice").hidden = false;
  $("notice").firstChild.textContent = text;
  $("undo").hidden = !undo;
  $("undo").onclick = async () => {
    $("undo").hidden = true;
    await undo();
    notify("Undone.");
    changed();
  };
}

$("dismiss").onclick = () => ($("notice").hidden = true);

window.addEventListener("unhandledrejection", (event) => {
  const place = $("picture-dialog").open ? $("picture-problem") : $("problem");
  Object.assign(place, { hidden: false, textContent: event.reason.message }).scrollIntoView({ block: "nearest" });
});
