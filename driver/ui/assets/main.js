// Routing and polling. The address's fragment says which page is shown.
import {page} from "./pages.js";
import {present} from "./parts.js";

const pollPeriod = 2000;
const main = document.querySelector("main"), crumbs = document.querySelector("#crumbs"), error = document.querySelector("#error");

async function request(path, method = "GET") {
  const response = await fetch(`api/${path}`, {method, headers: {Authorization: `Bearer ${localStorage.token}`}})
    .catch(() => { throw new Error("mayfly ui does not answer. Is it still running?"); });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  return text;
}

function report(cause) {
  error.hidden = !cause;
  error.textContent = cause?.message ?? "";
}

// Redrawing would take away what the user is selecting, typing or dragging.
const busy = () => !getSelection().isCollapsed || main.querySelector("input:focus, :active");

let visit = 0;

async function show() {
  if (location.hash.startsWith("#token=")) {
    // Storage belongs to this host and port alone, and lets links open in new tabs.
    localStorage.token = location.hash.slice("#token=".length);
    history.replaceState(null, "", "#/");
  }
  const mine = ++visit;
  const [path, query] = location.hash.slice(2).split("?");
  const {needs, draw} = page({
    path: path.split("/").filter(Boolean).map(decodeURIComponent),
    query: Object.fromEntries(new URLSearchParams(query)),
    post: path => request(path, "POST").catch(cause => alert(cause.message)),
  });
  for (let shown = null; mine === visit; await new Promise(resume => setTimeout(resume, pollPeriod))) {
    // A hidden tab makes no requests, since on a stack each is billed.
    if (shown && (document.hidden || busy())) continue;
    try {
      const texts = await Promise.all(needs.map(path => request(path)));
      if (mine !== visit) return;
      report(null);
      if (shown && (busy() || texts.every((text, i) => text === shown[i]))) continue;
      const view = draw(...texts.map(text => JSON.parse(text)));
      const scrolled = shown ? [...main.querySelectorAll(".scroll")].map(box => box.scrollLeft) : [];
      crumbs.replaceChildren(...view.crumbs);
      main.replaceChildren(...present(view.content));
      main.querySelectorAll(".scroll").forEach((box, i) => { box.scrollLeft = scrolled[i] ?? 0; });
      if (main.dataset.path !== path) scrollTo(0, 0);
      main.dataset.path = path;
      document.title = `${view.crumbs.map(crumb => crumb.textContent).join(" / ")} · Mayfly`;
      shown = texts;
      if (view.settled) return;
    } catch (cause) {
      if (mine !== visit) return;
      if (!shown) main.replaceChildren();
      report(cause);
    }
  }
}

addEventListener("hashchange", show);
show();
