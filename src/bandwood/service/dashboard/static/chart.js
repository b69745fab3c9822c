// <time-chart>: figures over time, drawn by uPlot. Hovering, or the arrow keys, show one step's values.

import { span } from "./format.js";

const HEIGHT = 190;
const AXIS = { stroke: "#5b6660", grid: { stroke: "#eef1ee", width: 1 }, ticks: { show: false } };
const DAY = "\n{MMM} {D}";
// For ticks at least so many seconds apart: the label, and what it gains when the year, month or day changes.
const TIME_LABELS = [
  [86400, "{MMM} {D}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", DAY, null, DAY, null, null, null, 1],
  [0.001, "{HH}:{mm}:{ss}", DAY, null, DAY, null, null, null, 1],
];

class TimeChart extends HTMLElement {
  #chart;
  #plot;
  #resizing = new ResizeObserver(() => this.#draw());

  // {times, step, now, bars, format, tick, series: [{label, colour, values}]}. `times` are the steps' starts.
  set chart(chart) {
    const labels = (each) => each?.series.map((series) => series.label).join();
    if (labels(chart) !== labels(this.#chart)) this.#clear();
    this.#chart = chart;
    this.#draw();
  }

  get plot() {
    return this.#plot;
  }

  connectedCallback() {
    this.#resizing.observe(this);
    this.tabIndex = 0;
    this.onkeydown = (event) => this.#move({ ArrowLeft: -1, ArrowRight: 1 }[event.key]);
  }

  disconnectedCallback() {
    this.#resizing.disconnect();
    this.#clear();
  }

  #clear() {
    this.#plot?.destroy();
    this.#plot = undefined;
  }

  #draw() {
    if (!this.clientWidth) return;
    const { times, step, series } = this.#chart;
    const data = [times.map((time) => time + step / 2), ...series.map((each) => each.values)];
    const size = { width: this.clientWidth, height: HEIGHT };
    this.#plot ??= new uPlot({ ...size, ...this.#options() }, data, this);
    this.#plot.setSize(size);
    this.#plot.setData(data);
  }

  #options() {
    const { bars, format, tick, series } = this.#chart;
    const look = (colour) => (bars ? { fill: colour, width: 0, paths: uPlot.paths.bars({ size: [0.85] }), points: { show: false } } : { width: 2 });
    return {
      padding: [10, 30, 0, 0],
      cursor: { y: false, drag: { x: false } },
      scales: {
        x: { range: () => [this.#chart.times[0], this.#chart.times.at(-1) + this.#chart.step] },
        y: { range: (_, low, high) => uPlot.rangeNum(Math.min(low, 0), high || 1, 0.1, true) },
      },
      axes: [{ ...AXIS, space: 80, size: 42, values: TIME_LABELS }, { ...AXIS, size: 48, values: (_, ticks) => ticks.map(tick) }],
      series: [
        { label: "Time", value: (_, __, ___, index) => this.#when(index) },
        ...series.map(({ label, colour }) => ({ label, stroke: colour, value: (_, value) => format(value), ...look(colour) })),
      ],
    };
  }

  #when(index) {
    const { times, step, now } = this.#chart;
    return index == null ? "–" : span(times[index], Math.min(times[index] + step, now));
  }

  #move(steps) {
    if (!steps) return;
    const [middles] = this.#plot.data;
    const index = (this.#plot.cursor.idx ?? middles.length) + steps;
    this.#plot.setCursor({ left: this.#plot.valToPos(middles[Math.max(0, Math.min(index, middles.length - 1))], "x"), top: 1 });
  }
}

customElements.define("time-chart", TimeChart);
