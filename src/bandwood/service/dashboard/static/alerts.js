// What needs someone's attention. These show in every view.

import { REWARDS, counted, moment, whole } from "./format.js";
import { banner } from "./parts.js";
import { html, nothing } from "./vendor/lit-html.js";

const NOTABLE_LAG_SECONDS = 30;
const NOTABLE_SHARE = 0.05;

export function connectionAlert(failure, summary) {
  if (!failure) return nothing;
  const age = summary ? ` These figures are from ${moment(summary.now)}.` : "";
  if (failure.status === 401 || failure.status === 403) {
    return banner("bad", "The server no longer accepts your key.", age, html` <a href="" @click=${reload}>Sign in again</a>`);
  }
  return banner("bad", failure.status ? `The server answered with an error: ${failure.message}` : "The server is not answering.", age);
}

function reload(event) {
  event.preventDefault();
  location.reload();
}

function silence(placement, noun) {
  const what = placement.last_reward
    ? `${noun}s have stopped in “${placement.name}”: none since ${moment(placement.last_reward)}`
    : `no ${noun} has ever arrived for “${placement.name}”`;
  return banner("bad", html`<span class="sentence">${what}</span>`,
    `, through ${counted(placement.since_reward, "list")}. Check that your site calls /v1/reward or /v1/events within the wait.`);
}

export function alerts(summary) {
  const { noun } = REWARDS[summary.reward];
  const { late, unknown, unknown_examples, events } = summary.incoming;
  const arrived = Object.values(events).reduce((sum, count) => sum + count, 0);
  return [
    summary.store_failing && banner("bad", "The store cannot be written, so requests are being refused."),
    summary.set_aside > 0 && banner("bad", `${counted(summary.set_aside, "record")} of the log could not be applied. The server’s output has the details.`),
    ...summary.placements.filter((placement) => placement.rewards_stopped).map((placement) => silence(placement, noun)),
    summary.paused && banner("", "Learning is paused. Lists are still served."),
    summary.holding_back && banner("", `Learning is held back, because far fewer ${noun}s arrive than usual. It goes on when they return.`),
    summary.lag > NOTABLE_LAG_SECONDS && banner("", `This server is ${whole(summary.lag)} seconds behind its log, and so are these figures.`),
    late > NOTABLE_SHARE * summary.incoming.rewards &&
      banner("", `${counted(late, noun)} in this period came too late to be learned. Send them sooner, or raise --wait.`),
    unknown > NOTABLE_SHARE * arrived &&
      banner("", `${counted(unknown, "event")} in this period named items that are not in the catalog, such as ${unknown_examples.join(", ")}. Sync the catalog, or check the ids.`),
  ].filter(Boolean);
}
