// Where the traffic goes: the tree, a search, and one item. Rows hold still until the reader moves on.

import { get } from "./api.js";
import { REWARDS, amount, counted, moment, percent, whole } from "./format.js";
import { banner, image, imageSwitch, itemName, table, tile } from "./parts.js";
import { go, here, linkTo } from "./place.js";
import { html, nothing } from "./vendor/lit-html.js";

export async function load(place) {
  if (place.has("item")) return { item: await get("v1/dashboard/item", { id: place.get("item") }) };
  if (place.has("q")) return { found: await get("v1/dashboard/search", { q: place.get("q") }) };
  return { branch: await get("v1/tree/0", place.getAll("path").map((step) => ["path", step])) };
}

const clusterLink = ({ name, path }) => html`<a href=${linkTo("catalog", { path })}>${name}</a>`;
const trail = (clusters) => clusters.map((cluster, index) => [index ? " › " : "", clusterLink(cluster)]);

function search(event) {
  event.preventDefault();
  go(linkTo("catalog", { q: event.target.elements.q.value.trim() }));
}

const searchBox = () => html`
  <form class="controls" role="search" @submit=${search}>
    <label class="grow">Find an item or a category<input name="q" type="search" placeholder="An id, or words of a title" .value=${here().get("q") ?? ""}></label>
    <button>Search</button>
  </form>`;

const trafficColumns = ({ mean }) => ({
  Shown: (row) => whole(row.figures.shown),
  [mean.name]: (row) => mean.format(row.figures.mean),
  Purchases: (row) => whole(row.figures.purchases),
  Revenue: (row) => amount(row.figures.revenue),
});

const scope = (now, { mean }) =>
  html`<p class="faint">Traffic covers all placements and the holdout, from the first list to ${moment(now)}. ${mean.meaning}</p>`;

function childName(child) {
  if (child.item) return itemName(child.item);
  if (!child.path) return html`<i>${child.name}</i>`;
  const unavailable = child.unavailable ? `, ${whole(child.unavailable)} unavailable` : "";
  return html`${clusterLink(child)} <span class="faint">${counted(child.items, "item")}${unavailable}${child.example ? `, such as ${child.example}` : ""}</span>`;
}

function branchView({ path, children, more, found, now }, words) {
  const share = (child) => html`<meter max="1" value=${child.share} aria-hidden="true"></meter> <span class="share">${percent(child.share)}</span>`;
  return html`
    ${found ? nothing : banner("", "That branch is no longer in the tree. This is the nearest one above it.")}
    <h2 tabindex="-1">${trail(path)}</h2>
    ${table("Branches", { "Branch or item": childName, Share: share, ...trafficColumns(words) }, children)}
    ${more ? html`<p>${whole(more)} more with less traffic are not listed. The search finds them.</p>` : nothing}
    ${scope(now, words)}`;
}

function foundView({ categories, items, more, now }, words) {
  return html`
    <h2 tabindex="-1">${categories.length || items.length ? "Results for" : "Nothing matches"} “${here().get("q")}”</h2>
    <ul aria-label="Categories">${categories.map((path) => html`<li>${trail(path.slice(1))}</li>`)}</ul>
    ${items.length ? [table("Items", { Item: (row) => itemName(row.item), ...trafficColumns(words) }, items), scope(now, words)] : nothing}
    ${more ? html`<p>There are more. Add a word to narrow the search.</p>` : nothing}`;
}

function itemView({ item, path, figures, columns, neighbours, now }, words) {
  const { mean } = words;
  return html`
    <p>${trail(path)}</p>
    <div class="item">${image(item)}<h2 tabindex="-1">${itemName(item)}</h2></div>
    ${imageSwitch([item, ...neighbours])}
    <dl class="tiles">
      ${tile("Shown", whole(figures.shown), "Lists that it was in.")}
      ${tile(mean.name, mean.format(figures.mean), "Over those showings.")}
      ${tile("Purchases", whole(figures.purchases), "After a list led to it.")}
      ${tile("Revenue", amount(figures.revenue), "The value of those purchases.")}
    </dl>
    ${scope(now, words)}
    <h2>What goes with it</h2>
    ${neighbours.length
      ? html`<ol class="items">${neighbours.map((other) => html`<li><div class="item">${image(other)}<div>${itemName(other)}</div></div></li>`)}</ol>`
      : html`<p>Nothing yet. This is learned from what visitors view and buy together.</p>`}
    <p><a href=${linkTo("try", { given: item.id, k: 5 })}>Try a request for a visitor who is looking at it</a></p>
    <h2>In the catalog</h2>
    <dl class="facts">${Object.entries(columns).map(([name, value]) => html`<dt>${name}</dt><dd>${value}</dd>`)}</dl>`;
}

export function show({ branch, found, item, problem }, summary) {
  const words = REWARDS[summary.reward];
  return html`
    ${searchBox()}
    ${problem ? banner("bad", problem) : nothing}
    ${branch ? branchView(branch, words) : nothing} ${found ? foundView(found, words) : nothing} ${item ? itemView(item, words) : nothing}`;
}
