// Add files to the collection.
import { call, thumbnail } from "./api.js";
import { $, caption, changed, element } from "./dom.js";

export function offer(files) {
  const transfer = new DataTransfer();
  for (const file of files) transfer.items.add(file);
  $("files").files = transfer.files;
  $("label").focus();
}

$("add-form").onsubmit = async (event) => {
  event.preventDefault();
  const [files, typed] = [[...$("files").files], $("label").value.trim()];
  event.target.reset();
  for (const file of files) {
    const item = element("li", {}, caption(file.name, "Adding…"));
    $("added").prepend(item);
    try {
      const outcome = await call("pictures", { label: typed || file.name.replace(/\.\w+$/, "") }, { method: "POST", body: file });
      item.replaceChildren(thumbnail(outcome.id), caption(outcome.label, `${file.name}: ${outcome.status}`, outcome.note ?? ""));
      item.className = "good";
    } catch (error) {
      item.replaceChildren(caption(file.name, error.message));
      item.className = "bad";
    }
  }
  changed();
};
