// Numbers and times as people read them. A figure that does not exist yet is a dash.

function formatter(options) {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? "–" : format(value));
}

export const whole = formatter({ maximumFractionDigits: 0 });
export const amount = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const rounded = formatter({ maximumSignificantDigits: 3, maximumFractionDigits: 0, roundingPriority: "morePrecision" });
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = formatter({ style: "percent", maximumSignificantDigits: 3 });
export const change = formatter({ style: "percent", maximumSignificantDigits: 2, maximumFractionDigits: 0, roundingPriority: "morePrecision", signDisplay: "exceptZero" });
export const signed = formatter({ minimumFractionDigits: 4, maximumFractionDigits: 4, signDisplay: "exceptZero" });
export const rating = formatter({ minimumFractionDigits: 1, maximumFractionDigits: 2 });

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

const dates = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
export const moment = (seconds) => dates.format(1000 * seconds);
export const span = (from, to) => dates.formatRange(1000 * from, 1000 * to);

// What to call the service's rewards. `total` and `rate` are the names of figures, and `mean` is per item shown.
export const REWARDS = {
  click: {
    noun: "click",
    total: { name: "Clicks", key: "payoff", format: whole, meaning: "Items that were clicked in those lists." },
    rate: { name: "Click rate", key: "rate", format: percent, meaning: "The share of the model’s lists with a click." },
    mean: { name: "Click rate", format: percent, meaning: "The click rate is the share of an item’s showings that were clicked." },
  },
  rating: {
    noun: "rating",
    total: { name: "Ratings", key: "rated", format: whole, meaning: "Items that were rated in those lists." },
    rate: { name: "Average rating", key: "mean", format: rating, meaning: "Of the model’s items. Unrated ones are left out." },
    mean: { name: "Average rating", format: rating, meaning: "The average rating leaves out showings that were not rated." },
  },
  reward: {
    noun: "reward",
    total: { name: "Rewards", key: "rated", format: whole, meaning: "Items that got a reward in those lists." },
    rate: { name: "Average reward", key: "mean", format: rounded, meaning: "For each item that the model showed. No reward counts as the lowest." },
    mean: { name: "Average reward", format: rounded, meaning: "In the average reward, a showing with no reward counts as the lowest." },
  },
};
