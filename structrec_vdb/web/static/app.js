// Users' text reaches the page only through textContent and attributes, never as markup.
const $ = (id) => document.getElementById(id);
const PAGE = 24;
const MARKS = 4;

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

let login = null;
async function call(path, parameters = {}, options = {}, tries = 4) {
  const given = Object.entries(parameters).filter(([, value]) => value !== "" && value != null);
  const headers = sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
  const response = await fetch(`${path}?${new URLSearchParams(given)}`, { ...options, headers });
  if (response.status === 401) {
    login ??= new Promise((done) => {
      $("login").onclose = () => done((sessionStorage.token = $("token").value), (login = null));
      $("login").showModal();
    });
    await login;
    return call(path, parameters, options);
  }
  if (response.status === 503 && tries) {
    await new Promise((done) => setTimeout(done, 1000));
    return call(path, parameters, options, tries - 1);
  }
  if (!response.ok) throw new Error((await response.json()).error);
  return response.headers.get("content-type") === "application/json" ? response.json() : response.blob();
}

function showBlob(image, blob) {
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
  return image.decode();
}

function thumbnail(id) {
  const image = element("img", { alt: "" });
  call("thumbnail", { id }).then((blob) => showBlob(image, blob)).then(() => URL.revokeObjectURL(image.src), () => {});
  return image;
}

function caption(title, ...lines) {
  return element("div", {}, element("strong", {}, title), ...lines.map((line) => element("small", {}, line)));
}

const metadata = (picture) => Object.entries(picture.metadata).map(([key, value]) => `${key}: ${value}`);

window.addEventListener("unhandledrejection", (event) => {
  Object.assign($("problem"), { hidden: false, textContent: event.reason.message });
});

// Find

let photo = null;
let size = null;
let asked = 0;

async function open(file) {
  if (!file) return;
  location.hash = "#find";
  [photo, size, $("region").value] = [file, null, ""];
  $("overlay").replaceChildren();
  const shown = showBlob($("photo"), file).catch(async () =>
    showBlob($("photo"), await call("preview", {}, { method: "POST", body: file })));
  const searched = search();
  await shown.then(() => {
    $("invitation").hidden = true;
    $("frame").hidden = $("region-form").hidden = false;
  }, () => {});
  await searched;
}

async function search() {
  if (!photo) return;
  const number = ++asked;
  $("problem").hidden = $("enrol").hidden = true;
  [$("verdict").textContent, $("detail").textContent] = ["Looking…", ""];
  $("matches").replaceChildren();
  const options = { all: $("all").checked, mirror: $("mirror").checked, region: $("region").value };
  try {
    const answer = await call("query", options, { method: "POST", body: photo });
    if (number === asked) showAnswer(answer);
  } catch (error) {
    $("verdict").textContent = "";
    throw error;
  }
}

function showAnswer(answer) {
  size = answer.size;
  const named = [answer.label, ...answer.tied];
  const found = answer.objects ?? answer.matches.filter((match) => named.includes(match.label));
  const others = answer.matches.filter((match) => !found.some((each) => each.label === match.label)).slice(0, 3);
  $("verdict").textContent = found.map((match) => match.label).join(answer.objects ? ", " : " or ") || "Unknown";
  const remark = !found.length ? `Why: ${answer.reason}. ` : answer.tied.length ? "These fit equally. " : "";
  $("detail").textContent = `${remark}Answered in ${Math.round(answer.elapsed_ms)} ms.`;
  $("enrol").hidden = found.length > 0;
  $("overlay").setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  $("overlay").replaceChildren(...found.flatMap((match, number) =>
    match.thing ? [shape("polygon", { points: match.thing.join(" "), class: `mark${number % MARKS}` })] : []));
  if ($("region").value) drawRegion($("region").value.split(",").map(Number));
  const sure = (match) => `confidence ${match.confidence.toFixed(2)}`;
  $("matches").replaceChildren(
    ...found.map((match, number) => element("li", { className: `mark${number % MARKS}` }, thumbnail(match.id),
      caption(match.label, sure(match), counted(match.inliers, "matching point"), ...metadata(match)))),
    ...others.map((match) => element("li", { className: "faint" }, thumbnail(match.id), caption(match.label, sure(match)))));
}

function drawRegion([x, y, width, height]) {
  $("overlay").querySelector("rect")?.remove();
  $("overlay").append(shape("rect", { x, y, width, height }));
}

$("overlay").onpointerdown = (down) => {
  if (!size) return;
  const overlay = $("overlay");
  const box = overlay.getBoundingClientRect();
  const within = (share) => Math.min(1, Math.max(0, share));
  const at = (event) => [within((event.clientX - box.x) / box.width) * size[0], within((event.clientY - box.y) / box.height) * size[1]];
  const region = (event) => {
    const [[x, y], [u, v]] = [at(down), at(event)];
    return [Math.min(x, u), Math.min(y, v), Math.abs(x - u), Math.abs(y - v)].map(Math.round);
  };
  overlay.setPointerCapture(down.pointerId);
  overlay.onpointermove = (event) => drawRegion(region(event));
  overlay.onlostpointercapture = () => (overlay.onpointermove = overlay.onpointerup = null);
  overlay.onpointerup = (event) => {
    const dragged = Math.min(Math.abs(event.clientX - down.clientX), Math.abs(event.clientY - down.clientY)) > 8;
    $("region").value = dragged ? region(event).join(",") : "";
    search();
  };
};

$("choose").onchange = $("camera").onchange = (event) => open(event.target.files[0]);
$("all").onchange = $("mirror").onchange = search;
$("region-form").onsubmit = (event) => (event.preventDefault(), search());
$("region-form").onreset = () => setTimeout(search);
$("enrol").onclick = () => offer([photo]);

function receive(files) {
  if (files.length) location.hash === "#add" ? offer(files) : open(files[0]);
}
document.onpaste = (event) => receive([...event.clipboardData.files]);
document.ondragover = (event) => (event.preventDefault(), document.body.classList.add("dropping"));
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dropping");
  receive([...event.dataTransfer.files]);
};

// Browse

let labels = [];
let chosen = null;

async function loadLabels() {
  labels = Object.entries(await call("labels"));
  const pictures = labels.reduce((sum, [, count]) => sum + count, 0);
  $("summary").textContent = `${counted(pictures, "picture")}, ${counted(labels.length, "label")}`;
  listLabels();
}

function listLabels() {
  const wanted = $("filter").value.toLowerCase();
  const some = labels.filter(([label]) => label.toLowerCase().includes(wanted)).slice(0, 500);
  $("labels").replaceChildren(...[[null, ""], ...some].map(([label, count]) => {
    const button = element("button", { ariaCurrent: label === chosen ? "true" : null }, label ?? "All pictures", element("small", {}, count));
    button.onclick = () => {
      $("labels").querySelector("[aria-current]")?.removeAttribute("aria-current");
      button.ariaCurrent = "true";
      return browse(label);
    };
    return element("li", {}, button);
  }));
}

async function browse(label, offset = 0) {
  chosen = label;
  const pictures = await call("pictures", { label, offset, limit: PAGE });
  if (label !== chosen) return;
  if (!offset) $("pictures").replaceChildren();
  $("shown").textContent = label ?? (offset || pictures.length ? "All pictures" : "There are no pictures yet");
  $("more").hidden = pictures.length < PAGE;
  $("pictures").append(...pictures.map((picture) => {
    const button = element("button", { ariaLabel: `Remove this picture of ${picture.label}` }, "Remove");
    const item = element("li", {}, thumbnail(picture.id), caption(picture.label, ...metadata(picture)), button);
    button.onclick = async () => {
      if (!confirm(`Remove this picture of ${picture.label}?`)) return;
      await call("pictures", { id: picture.id }, { method: "DELETE" });
      item.remove();
      await loadLabels();
    };
    return item;
  }));
}

$("filter").oninput = listLabels;
$("more").onclick = () => browse(chosen, $("pictures").children.length);

// Add

function offer(files) {
  const transfer = new DataTransfer();
  for (const file of files) transfer.items.add(file);
  $("files").files = transfer.files;
  location.hash = "#add";
  setTimeout(() => $("label").focus());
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
      item.className = "mark0";
    } catch (error) {
      item.replaceChildren(caption(file.name, error.message));
      item.className = "mark1";
    }
  }
  await loadLabels();
};

// Pages

function route() {
  const page = ["#browse", "#add"].includes(location.hash) ? location.hash : "#find";
  for (const section of document.querySelectorAll("main > section")) section.hidden = `#${section.id}` !== `${page}-page`;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === page ? "page" : null;
  if (page === "#browse") browse(chosen);
}

window.onhashchange = route;
route();
loadLabels();
