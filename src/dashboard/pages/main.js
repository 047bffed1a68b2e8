// Shows the view that the URL names, and keeps it current.

import { clearCache, fetchListing, HttpError, hasRunningRun, Unreachable } from "./api.js";
import { h, patchChildren } from "./dom.js";
import { currentRoute } from "./router.js";
import { installTheme } from "./theme.js";
import { cocoon } from "./views/cocoon.js";
import { cocoons } from "./views/cocoons.js";
import { diff } from "./views/diff.js";
import { ideas } from "./views/ideas.js";
import { overview } from "./views/overview.js";
import { run } from "./views/run.js";
import { transcript } from "./views/transcript.js";
import { empty } from "./widgets.js";

/** @typedef {import("./router.js").Route & { listing: import("./api.js").Listing, refresh: () => void }} Context */
/** @typedef {(context: Context) => Promise<unknown> | unknown} View */

const POLL_MS = 1000;

/** @type {Map<string, [section: string, view: View]>} */
const VIEWS = new Map([
  ["", ["runs", overview]],
  ["run", ["runs", run]],
  ["diff", ["diff", diff]],
  ["ideas", ["ideas", ideas]],
  ["transcript", ["ideas", transcript]],
  ["cocoons", ["cocoons", cocoons]],
  ["cocoon", ["cocoons", cocoon]],
]);

/** @type {(selector: string) => HTMLElement} */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const main = find("main");

/** @type {import("./api.js").Listing | undefined} */
let listing;
/** @type {string | undefined} */
let shownPage;
let latestRender = 0;
let rendering = Promise.resolve();
let isConnected = true;

/** @type {(connected: boolean) => void} */
function showConnection(connected) {
  isConnected = connected;
  const notice = connected ? "" : "Not connected";
  if (find("#connection").textContent !== notice) find("#connection").textContent = notice;
}

async function render() {
  const renderNumber = ++latestRender;
  const route = currentRoute();
  const [section, view] = VIEWS.get(route.path[0] ?? "") ?? ["", () => empty("There is no such page")];
  // The tabs of a run are one page.
  const page = route.path.slice(0, 2).join("/");
  let content;
  try {
    if (page !== shownPage) clearCache();
    if (page !== shownPage || !listing) listing = await fetchListing();
    content = await view({ ...route, listing, refresh });
  } catch (error) {
    if (error instanceof Unreachable) showConnection(false);
    else if (!(error instanceof HttpError)) reportError(error);
    // What is on the page is worth more than a note that the server is gone.
    if (error instanceof Unreachable && page === shownPage) return main.removeAttribute("aria-busy");
    content = empty("This page cannot be shown", error instanceof Error && error.message);
  }
  if (renderNumber !== latestRender) return;
  patchChildren(main, h("main", {}, h("div.page", { "data-key": page }, content)));
  main.removeAttribute("aria-busy");
  if (page !== shownPage) scrollTo(0, 0);
  shownPage = page;
  showHeader(section);
}

/** @type {(section: string) => void} */
function showHeader(section) {
  find("#workspace").textContent = listing?.workspace ?? "";
  document.title = `${main.querySelector("h1")?.textContent ?? "Dashboard"} · warrant`;
  for (const anchor of document.querySelectorAll("[data-section]")) {
    anchor.ariaCurrent = anchor.getAttribute("data-section") === section ? "page" : null;
  }
}

function refresh() {
  rendering = render();
}

/** Waits for each update before the next, so a slow server is never asked faster than it answers. */
async function poll() {
  await rendering;
  if (!document.hidden) {
    try {
      const [before, wasConnected] = [listing, isConnected];
      listing = await fetchListing();
      showConnection(true);
      await rendering;
      if (listing !== before || !wasConnected || hasRunningRun(listing)) refresh();
      await rendering;
    } catch {
      showConnection(false);
    }
  }
  setTimeout(poll, POLL_MS);
}

addEventListener("hashchange", () => {
  main.setAttribute("aria-busy", "true");
  refresh();
});
installTheme(find("#theme"));
refresh();
setTimeout(poll, POLL_MS);
