// Why this item? Make up a request from what the model knows, and see its picks with their reasons.

import { get, post } from "./api.js";
import { REWARDS, amount, percent, signed } from "./format.js";
import { banner, image, imageSwitch, itemName, select } from "./parts.js";
import { go, linkTo } from "./place.js";
import { html, nothing } from "./vendor/lit-html.js";

const SHARED_PARTS = ["all items", "lowest reward"]; // of a score
const BAD_CONTEXT = 'The context is not a JSON object. Write it like {"device": "phone"}, with double quotes and no comma at the end.';

// The context that some text holds, or undefined.
function parsed(text) {
  try {
    const context = JSON.parse(text.trim() || "{}");
    return context?.constructor === Object ? context : undefined;
  } catch {
    return undefined;
  }
}

async function explain({ context: text, k, user, given, at }) {
  const context = parsed(text);
  if (!context) return { problem: BAD_CONTEXT };
  try {
    return { answer: await post("v1/explain", { context, k: Number(k), user: user || undefined, given, placement: at || undefined }) };
  } catch (error) {
    if (error.status !== 422) throw error;
    return { problem: error.message };
  }
}

const titleOf = (id) => get("v1/dashboard/item", { id }).then(({ item }) => [id, item.title], () => [id, id]);

export async function load(place) {
  const choices = await get("v1/dashboard/choices");
  const draft = {
    at: place.get("at") ?? place.get("placement") ?? choices.placements[0] ?? "", // the overview keeps its own placement
    user: place.get("user") ?? "",
    given: place.getAll("given"),
    context: place.get("context") ?? "{}",
    k: place.get("k") ?? "5",
  };
  const titles = new Map(await Promise.all(draft.given.map(titleOf)));
  return { choices, draft, titles, matches: [], ...(place.has("k") && (await explain(draft))) };
}

// An empty value takes the field out.
function setField(draft, name, value) {
  draft.context = JSON.stringify({ ...parsed(draft.context), [name]: value === "" ? undefined : value });
}

function contextField({ name, labels }, draft) {
  const value = parsed(draft.context)?.[name] ?? "";
  if (labels.length) {
    return select(name, [["", "(none)"], ...labels.map((label) => [label, label])], String(value), (label) => setField(draft, name, label));
  }
  const set = ({ target }) => setField(draft, name, target.value.trim() && isFinite(target.value) ? Number(target.value) : target.value);
  return html`<label>${name}<input size="8" .value=${String(value)} @change=${set}></label>`;
}

function givenField(state, redraw) {
  const { draft, titles } = state;
  async function suggest({ target }) {
    const q = target.value;
    const { items } = q.trim() ? await get("v1/dashboard/search", { q }) : { items: [] };
    for (const { item } of items) titles.set(item.id, item.title);
    if (q === target.value) state.matches = items.map((row) => row.item);
    redraw();
  }
  function add({ target }) {
    if (target.value.trim()) draft.given = [...draft.given, target.value.trim()];
    target.value = "";
  }
  const remove = (id) => () => (draft.given = draft.given.filter((other) => other !== id));
  const chip = (id) => html`<button type="button" aria-label="Remove ${id}" @click=${remove(id)}>${titles.get(id) ?? id} ×</button>`;
  return html`
    <label class="grow">Looking at, or in the basket<input list="matches" placeholder="Search, and pick an item" @input=${suggest} @change=${add}></label>
    <datalist id="matches">${state.matches.map((item) => html`<option value=${item.id}>${item.title}</option>`)}</datalist>
    <div class="chips">${draft.given.map(chip)}</div>`;
}

function form(state, redraw) {
  const { choices, draft } = state;
  const set = (name) => (event) => (draft[name] = event.target.value);
  function submit(event) {
    event.preventDefault();
    go(linkTo("try", draft));
  }
  const placements = [...new Set([...choices.placements, draft.at])].map((name) => [name, name || "default"]);
  return html`
    <form @submit=${submit} @change=${redraw} @click=${redraw}>
      <div class="controls">
        ${select("Placement", placements, draft.at, (placement) => (draft.at = placement))}
        <label>User<input list="users" placeholder="A newcomer" .value=${draft.user} @input=${set("user")}></label>
        <datalist id="users">${choices.users.map((user) => html`<option value=${user}></option>`)}</datalist>
        ${givenField(state, redraw)}
      </div>
      <div class="controls">${choices.fields.map((field) => contextField(field, draft))}</div>
      <div class="controls">
        <label class="grow">Context, as JSON<textarea rows="2" spellcheck="false" .value=${draft.context} @input=${set("context")}></textarea></label>
        <label>Items<input type="number" min="1" max="50" required .value=${draft.k} @input=${set("k")}></label>
        <button>Recommend</button>
      </div>
    </form>`;
}

// What feedback on earlier lists says, for an item that behaviour has no word on.
function mainPart({ parts }) {
  const own = Object.entries(parts).filter(([name, part]) => part > 0 && !SHARED_PARTS.includes(name));
  const [largest] = own.sort(([, one], [, other]) => other - one);
  return largest ? `its score gains most from: ${largest[0]}` : "nothing sets it apart yet, so showing it is a way to learn";
}

function pick(item, { mean, noun }) {
  const expected = noun === "click" ? "chance of a click" : `expected ${noun}`;
  return html`
    <li><div class="item">
      ${image(item)}
      <div>
        <div>${itemName(item)} ${item.price === null ? nothing : html`<span class="price">${amount(item.price)}</span>`}</div>
        <div class="faint">${item.path.join(" › ")}</div>
        <ul>${(item.reasons.length ? item.reasons : [mainPart(item)]).map((reason) => html`<li>${reason}</li>`)}</ul>
        <details>
          <summary>Its ${expected} is ${mean.format(item.score)}. It had a ${percent(item.probability)} chance of this slot.</summary>
          <dl class="facts">${Object.entries(item.parts).map(([name, part]) => html`<dt>${name}</dt><dd>${signed(part)}</dd>`)}</dl>
        </details>
      </div>
    </div></li>`;
}

const picks = ({ items, unseen }, words) => html`
  ${unseen.map((remark) => banner("", remark))}
  <h2>${items.length ? "What it would show" : "No item is available for this request"}</h2>
  ${imageSwitch(items)}
  <ol class="items" aria-label="Picks">${items.map((item) => pick(item, words))}</ol>`;

export const show = (state, summary, redraw) => html`
  <p>See what the model would show now, and why. Nothing is logged or learned.</p>
  ${state.draft ? form(state, redraw) : nothing}
  ${state.problem ? banner("bad", state.problem) : nothing}
  ${state.answer ? picks(state.answer, REWARDS[summary.reward]) : nothing}`;
