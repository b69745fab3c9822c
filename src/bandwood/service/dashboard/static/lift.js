// The model against the holdout, in words.

import { REWARDS, change, counted, percent, rounded, span, whole } from "./format.js";
import { html } from "./vendor/lit-html.js";

const BASELINES = { random: "random items", fallback: "your fallback lists" };

export function verdict(lift) {
  if (lift?.verdict === "better") return lift.value === null ? "Better" : `${percent(lift.value)} more`;
  return lift?.verdict === "worse" ? `${percent(-lift.value)} less` : "Too early to tell";
}

function range(lift) {
  if (!lift) return "";
  return lift.high === null ? `The true lift is at least ${change(lift.low)}.` : `The true lift is between ${change(lift.low)} and ${change(lift.high)}.`;
}

const card = (name, { model, holdout, lift }) => html`
  <div class=${lift?.verdict ?? ""} data-lift=${name}>
    <dt>${name} per visitor</dt>
    <dd class="verdict">${verdict(lift)}</dd>
    <dd><span class="model">${rounded(model)} with the model</span>, <span class="holdout">${rounded(holdout)} held out</span></dd>
    <dd class="faint">${range(lift)}</dd>
  </div>`;

function comparison(trial, reward) {
  const measures = [[reward === "click" ? "Clicks" : "Reward", trial.clicks], ["Purchases", trial.purchases], ["Revenue", trial.revenue]];
  return html`
    <p>
      ${counted(trial.visitors, "visitor")} got the model’s lists, and ${whole(trial.held_visitors)} got ${BASELINES[trial.baseline]}.
      <span class="faint">A holdout of ${percent(trial.share)}, ${span(trial.start, trial.end)}.</span>
    </p>
    <dl class="tiles lifts">
      ${measures.filter(([, measure], index) => !index || measure.model || measure.holdout).map(([name, measure]) => card(name, measure))}
    </dl>`;
}

export function lifts({ trials, holdout, reward }) {
  if (!trials.length) {
    return holdout
      ? html`<p>No list has been compared with the holdout yet.</p>`
      : html`<p>Start the server with <code>--holdout 0.05</code> to find out. One visitor in twenty then gets random items
          or your fallback list, and this page compares their ${REWARDS[reward].noun}s, purchases and revenue with everyone else’s.</p>`;
  }
  return html`
    ${trials.map((trial) => comparison(trial, reward))}
    <p class="faint">
      The lift covers the whole trial, whichever period is chosen, and counts all of a visitor’s purchases, recommended or not.
      Its ranges hold with 95% confidence however often you look.
    </p>`;
}
