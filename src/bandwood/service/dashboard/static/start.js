// What an empty service shows: the first calls, ready to copy.

import { address } from "./api.js";
import { html } from "./vendor/lit-html.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function command(path, body, keyed) {
  const key = keyed ? ` -H "Authorization: Bearer $BANDWOOD_CLIENT_KEY"` : "";
  return `curl ${quoted(address(path).href)}${key} \\\n  -H 'Content-Type: application/json' \\\n  -d ${quoted(JSON.stringify(body))}`;
}

function copy(event) {
  const text = event.target.previousElementSibling;
  getSelection().selectAllChildren(text); // all that can be done over plain HTTP, which has no clipboard
  navigator.clipboard?.writeText(text.textContent);
}

const step = (words, text) => html`<li>${words}<div class="command"><pre>${text}</pre><button @click=${copy}>Copy</button></div></li>`;

export function firstSteps({ keyed, example_item: item }) {
  const user = "visitor-1";
  return html`
    <h2>No list has been asked for yet</h2>
    <p>Make these calls from your site’s back end. The figures appear here with the first list.</p>
    <ol class="steps">
      ${step("Ask for a list, and show it.", command("v1/recommend", { user, placement: "home", k: 4 }, keyed))}
      ${step("Report a click. Name an item from the answer, and the list gets the credit.", command("v1/events", { events: [{ user, item, kind: "click" }] }, keyed))}
      ${step("Report each line of an order.", command("v1/events", { events: [{ user, item, kind: "purchase", order: "order-1", value: 19.9 }] }, keyed))}
    </ol>`;
}
