// Is it working, and is it worth it?

import "./chart.js";
import { REWARDS, amount, compact, moment, percent, rounded, whole } from "./format.js";
import { lifts, verdict } from "./lift.js";
import { select, table, tile } from "./parts.js";
import { changed, go, here } from "./place.js";
import { firstSteps } from "./start.js";
import { html, nothing } from "./vendor/lit-html.js";

const [MODEL, HOLDOUT, NEUTRAL] = ["#1c7c4a", "#7a5aa6", "#6f8f9c"];
// The server takes a period as a 120th of its seconds.
const PERIODS = new Map([
  ["10m", ["Last 10 minutes", 5]],
  ["2h", ["Last 2 hours", 60]],
  ["30h", ["Last 30 hours", 900]],
  ["7d", ["Last 7 days", 5040]],
  ["60d", ["Last 60 days", 43200]],
  ["all", ["All time", 10 ** 8]],
]);
const STEPS = { 5: "5 seconds", 60: "minute", 900: "15 minutes", 43200: "12 hours" };

const period = () => (PERIODS.has(here().get("period")) ? here().get("period") : "30h");
export const periodStep = () => PERIODS.get(period())[1];

function controls({ placements }) {
  const chosen = here().get("placement") ?? "";
  const names = [...new Set(["", ...placements.map(({ name }) => name), chosen])].map((name) => [name, name || "All placements"]);
  const periods = [...PERIODS].map(([key, [name]]) => [key, name]);
  return html`
    <div class="controls">
      ${select("Placement", names, chosen, (placement) => go(changed({ placement })))}
      ${select("Period", periods, period(), (period) => go(changed({ period })))}
    </div>`;
}

function tiles({ traffic, reward, since, first_list, now }) {
  const { total, rate } = REWARDS[reward];
  const { both, model, holdout } = traffic;
  const minutes = (now - Math.max(since, first_list)) / 60;
  // A few lists in a few seconds say nothing of a minute.
  const pace = (minutes >= 1 || both.lists >= 1000) && `${rounded(both.lists / minutes)} a minute`;
  const held = holdout.lists > 0 && html`<span class="holdout">holdout <span data-figure="Holdout">${rate.format(holdout[rate.key])}</span></span>`;
  return html`
    <dl class="tiles three">
      ${tile("Lists", whole(both.lists), "Requests that were answered, the holdout’s included.", pace)}
      ${tile(total.name, total.format(both[total.key]), total.meaning)}
      ${tile(rate.name, rate.format(model[rate.key]), rate.meaning, held)}
      ${tile("Purchases", whole(both.purchases), "Items bought after one of those lists led to them.")}
      ${tile("Revenue", amount(both.revenue), "The value of those purchases, less refunds.")}
      ${tile("Catalog shown", percent(traffic.coverage), "The share of the available items that were in a list.")}
    </dl>`;
}

function charts({ timeline, step, now, reward, traffic }) {
  const { rate } = REWARDS[reward];
  const series = (label, colour, read) => ({ label, colour, values: timeline.map(read) });
  const chart = (title, options, ...series) => html`
    <figure>
      <figcaption>${title}</figcaption>
      <time-chart role="group" aria-label=${title} .chart=${{ times: timeline.map((point) => point.time), step, now, series, ...options }}></time-chart>
    </figure>`;
  const counts = (name, format, colour, read) =>
    chart(`${name} every ${STEPS[step]}`, { bars: true, format, tick: compact }, series(name, colour, read));
  const groups = [series("Model", MODEL, (point) => point.model[rate.key])];
  if (traffic.holdout.lists) groups.push(series("Holdout", HOLDOUT, (point) => point.holdout[rate.key]));
  return html`
    <div class="charts">
      ${counts("Lists", whole, NEUTRAL, (point) => point.model.lists + point.holdout.lists)}
      ${chart(rate.name, { format: rate.format, tick: rate.format }, ...groups)}
      ${traffic.both.revenue ? counts("Revenue", amount, MODEL, (point) => point.model.revenue + point.holdout.revenue) : nothing}
      ${timeline.some((point) => point.events) ? counts("Events", whole, NEUTRAL, (point) => point.events) : nothing}
    </div>
    <p class="faint">Rewards and purchases count at the time of their list, so the latest figures can still rise.</p>`;
}

function placementTable({ placements, reward }) {
  const { total, rate, noun } = REWARDS[reward];
  const name = (row) => html`
    <a href=${changed({ placement: row.name })}>${row.name}</a>
    ${row.rewards_stopped ? html`<span class="badge">no ${noun}s</span>` : nothing}`;
  const columns = {
    Placement: name,
    Lists: ({ traffic }) => whole(traffic.both.lists),
    [total.name]: ({ traffic }) => total.format(traffic.both[total.key]),
    [rate.name]: ({ traffic }) => rate.format(traffic.model[rate.key]),
    Purchases: ({ traffic }) => whole(traffic.both.purchases),
    Revenue: ({ traffic }) => amount(traffic.both.revenue),
    "Catalog shown": ({ traffic }) => percent(traffic.coverage),
  };
  if (placements.some((row) => row.trial)) {
    columns[`Lift in ${noun}s`] = ({ trial }) => (trial ? verdict(trial.clicks.lift) : "–");
  }
  return html`<h2>By placement</h2>${table("Placements", columns, placements)}`;
}

function incoming({ incoming, open, lag, reward }) {
  const kinds = Object.entries(incoming.events).sort(([, one], [, other]) => other - one);
  const byKind = kinds.map(([kind, count]) => `${kind} ${whole(count)}`).join(", ");
  return html`
    <h2>What is coming in</h2>
    <p class="faint">For all placements, in the chosen period.</p>
    <dl class="tiles">
      ${tile("Events", whole(kinds.reduce((sum, [, count]) => sum + count, 0)), `What your site reported to /v1/events${byKind ? `: ${byKind}` : ""}.`)}
      ${tile("Unknown items", whole(incoming.unknown), "Events that named an item that is not in the catalog.")}
      ${tile(`Late ${REWARDS[reward].noun}s`, whole(incoming.late), "They came after their list had closed, and were not learned.")}
      ${tile("Open lists", whole(open), `Waiting for rewards now. The model is ${lag.toFixed(1)} s behind the log.`)}
    </dl>`;
}

export function show(_, summary) {
  if (!summary.placements.length) return html`${firstSteps(summary)}${incoming(summary)}`;
  return html`
    ${controls(summary)}
    <h2>Is it worth it?</h2>
    ${lifts(summary)}
    <h2>Is it working?</h2>
    <p class="faint" id="covers">From ${moment(summary.since)} to ${moment(summary.now)}.</p>
    ${tiles(summary)} ${charts(summary)} ${placementTable(summary)} ${incoming(summary)}`;
}
