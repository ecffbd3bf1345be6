// Calls to the service.
import { $, element } from "./dom.js";

let login = null;

export async function request(path, parameters = {}, options = {}, tries = 4) {
  const given = Object.entries(parameters).filter(([, value]) => value !== "" && value != null);
  // The header shows that this is our own page, even where a proxy hides that.
  const headers = { "X-Requested-With": "structrec" };
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  const response = await fetch(`${path}?${new URLSearchParams(given)}`, { ...options, headers });
  if (response.status === 401) {
    login ??= new Promise((done) => {
      $("login").onclose = () => done((sessionStorage.token = $("token").value), (login = null));
      $("login").showModal();
    });
    await login;
    return request(path, parameters, options);
  }
  if (response.status === 503 && tries) {
    await new Promise((done) => setTimeout(done, 1000));
    return request(path, parameters, options, tries - 1);
  }
  if (response.ok) return response;
  const proxy = `a proxy answered ${response.status} ${response.statusText}`;
  const cause = await response.json().then((body) => body.error, () => proxy);
  throw Object.assign(new Error(cause), { status: response.status });
}

export const call = async (...details) => (await request(...details)).json();
export const fetchBlob = async (...details) => (await request(...details)).blob();

export async function labelPage(parameters) {
  const response = await request("labels", parameters);
  // An object puts keys that are numbers first, so the order is made again.
  const labels = Object.entries(await response.json()).sort(([a], [b]) => (a < b ? -1 : 1));
  return { labels, total: Number(response.headers.get("X-Total-Count")) };
}

export function showBlob(image, blob) {
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
  return image.decode();
}

// An image's own request could not carry the token, so it is fetched, once it comes into view.
const wanted = new WeakMap();
const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    watcher.unobserve(target);
    fetchBlob("thumbnail", wanted.get(target))
      .then((blob) => showBlob(target, blob))
      .then(() => URL.revokeObjectURL(target.src), () => {});
  }
}, { rootMargin: "300px" });

export function thumbnail(id, more = {}) {
  const image = element("img", { alt: "" });
  wanted.set(image, { id, ...more });
  watcher.observe(image);
  return image;
}
