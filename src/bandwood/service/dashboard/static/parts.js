// Pieces that several views share. lit-html puts every value into the page as text, never as HTML.

import { changed, go, here, linkTo } from "./place.js";
import { html, nothing } from "./vendor/lit-html.js";

export const tile = (name, value, meaning, aside) => html`
  <div>
    <dt>${name}</dt>
    <dd><b data-figure=${name}>${value}</b> ${aside ? html`<span class="aside">${aside}</span>` : nothing}</dd>
    <dd class="faint">${meaning}</dd>
  </div>`;

// `columns` maps each heading to what its cell shows of a row. On a phone, each row becomes a card.
export function table(label, columns, rows) {
  const [[first, name], ...others] = Object.entries(columns);
  return html`
    <table aria-label=${label}>
      <thead>
        <tr><th scope="col">${first}</th>${others.map(([heading]) => html`<th scope="col" class="number">${heading}</th>`)}</tr>
      </thead>
      <tbody>
        ${rows.map((row) => html`
          <tr>
            <th scope="row">${name(row)}</th>
            ${others.map(([heading, cell]) => html`<td class="number" data-label=${heading}>${cell(row)}</td>`)}
          </tr>`)}
      </tbody>
    </table>`;
}

// `options` holds [value, text].
export const select = (label, options, chosen, choose) => html`
  <label>${label}
    <select @change=${(event) => choose(event.target.value)}>
      ${options.map(([value, text]) => html`<option value=${value} .selected=${value === chosen}>${text}</option>`)}
    </select>
  </label>`;

export const banner = (kind, ...content) => html`<p class="banner ${kind}" role="alert">${content}</p>`;

// Titles can be alike, so the id is always there too.
export const itemName = (item) => html`
  <a href=${linkTo("catalog", { item: item.id })}>${item.title}</a>
  <span class="faint">${item.title === item.id ? item.about : item.id}</span>
  ${item.status === "available" ? nothing : html`<span class="badge">${item.status}</span>`}`;

const isOnAnotherHost = (image) => !image.startsWith("data:");

export const image = (item) =>
  item.image && (here().has("images") || !isOnAnotherHost(item.image))
    ? html`<img src=${item.image} alt="" referrerpolicy="no-referrer">`
    : nothing;

// The page contacts no other host until its reader asks for that.
export const imageSwitch = (items) =>
  items.some((item) => item.image && isOnAnotherHost(item.image))
    ? html`
      <label class="switch">
        <input type="checkbox" .checked=${here().has("images")} @change=${(event) => go(changed({ images: event.target.checked && "on" }))}>
        Show images, which are loaded from the addresses in your catalog
      </label>`
    : nothing;
