// Follows the URL, keeps the summary fresh, and draws the view that the URL names.

import { alerts, connectionAlert } from "./alerts.js";
import { get } from "./api.js";
import * as catalog from "./catalog.js";
import * as overview from "./overview.js";
import { here, linkTo } from "./place.js";
import * as tryOut from "./try.js";
import { html, nothing, render } from "./vendor/lit-html.js";

const REFRESH_MS = 2000;
// A view has `show(state, summary, redraw)`, and may have `load(place)`, which fetches its state once for each place.
const VIEWS = new Map([
  ["", { title: "Overview", ...overview }],
  ["catalog", { title: "Catalog", ...catalog }],
  ["try", { title: "Try a request", ...tryOut }],
]);
const root = document.getElementById("dashboard");

let shown; // {link, view, state, summary}
let failure;
let refreshes = 0;

function draw() {
  const tab = ([name, view]) => html`<a href=${linkTo(name)} aria-current=${view === shown?.view ? "page" : nothing}>${view.title}</a>`;
  render(html`
    <nav aria-label="Views">${[...VIEWS].map(tab)}</nav>
    <div id="connection">${connectionAlert(failure, shown?.summary)}</div>
    <div class=${failure ? "stale" : ""}>
      <div id="alerts">${shown ? alerts(shown.summary) : nothing}</div>
      ${shown?.view.show(shown.state, shown.summary, draw)}
    </div>`, root);
}

async function load(view, place) {
  try {
    return await view.load?.(place);
  } catch (error) {
    if (error.status !== 404 && error.status !== 422) throw error;
    return { problem: error.message };
  }
}

async function fetchPlace() {
  const [link, place] = [location.hash, here()];
  const view = VIEWS.get(place.get("view")) ?? VIEWS.get("");
  const [summary, state] = await Promise.all([
    get(`v1/summary/${overview.periodStep()}`, place.getAll("placement").map((name) => ["placement", name])),
    shown?.link === link ? shown.state : load(view, place),
  ]);
  return { link, view, state, summary };
}

async function refresh() {
  const mine = ++refreshes;
  const [fetched, error] = await fetchPlace().then((value) => [value], (error) => [shown, error]);
  if (mine !== refreshes) return;
  // The link that led here may be about to go, or to stand for another row.
  const leavesLink = fetched?.link !== shown?.link && document.activeElement.matches("a:not(nav a), body");
  const isFirst = !shown;
  [shown, failure] = [fetched, error];
  draw();
  if (leavesLink && !isFirst) root.querySelector("h2[tabindex]")?.focus();
}

async function keepRefreshing() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(keepRefreshing, REFRESH_MS);
  }
}

addEventListener("hashchange", () => {
  if (shown) shown.link = undefined;
  refresh();
});
// The second click of a double click would land on whatever the first one brought up.
root.addEventListener("click", (event) => event.detail > 1 && event.target.closest("a") && event.preventDefault());
keepRefreshing();
