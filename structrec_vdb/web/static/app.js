// The pages, and what they all share.
import { offer } from "./add.js";
import { call, labelPage } from "./api.js";
import { refreshBrowse } from "./browse.js";
import { stopCamera } from "./camera.js";
import { $, counted, element, latest } from "./dom.js";
import { openPhoto } from "./find.js";
import { clearProblems } from "./notice.js";
import "./review.js";
import "./teach.js";

const suggesting = latest();

function route() {
  const page = $(`${location.hash.slice(1)}-page`) ? location.hash : "#find";
  for (const section of document.querySelectorAll("main > section")) section.hidden = `#${section.id}` !== `${page}-page`;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === page ? "page" : null;
  if (page !== "#find") stopCamera(), clearProblems();
  if (page === "#browse") refreshBrowse();
}

async function summarise() {
  const { images, labels } = await call("info");
  $("summary").textContent = `${counted(images, "picture")}, ${counted(labels, "label")}`;
}

for (const input of document.querySelectorAll("input[list]")) {
  input.oninput = input.onfocus = async () => {
    const isLatest = suggesting();
    const { labels } = await labelPage({ search: input.value, limit: 12 });
    if (isLatest()) $("suggestions").replaceChildren(...labels.map(([value]) => element("option", { value })));
  };
}
for (const button of document.querySelectorAll("dialog .cancel")) button.onclick = () => button.closest("dialog").close();

function receive(files) {
  if (files.length) location.hash === "#add" ? offer(files) : openPhoto(files[0]);
}
document.onpaste = (event) => receive([...event.clipboardData.files]);
document.ondragover = (event) => (event.preventDefault(), document.body.classList.add("dropping"));
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dropping");
  receive([...event.dataTransfer.files]);
};

document.addEventListener("collectionchange", () => (summarise(), $("browse-page").hidden || refreshBrowse()));
window.onhashchange = route;
route();
summarise();
