// The dashboard's three kinds of chart, on Chart.js.

import { h } from "./dom.js";
import { decimal, interval } from "./format.js";
import { colour } from "./theme.js";
import { isNumber } from "./values.js";

/**
 * @typedef {object} Point
 * @property {number} x
 * @property {number | null} y
 * @property {number | null} [low] With `high`, an interval along the axis of values.
 * @property {number | null} [high]
 * @property {string} [title] For the tooltip, as is `remark`.
 * @property {string} [remark]
 * @property {string} [href] Where a click leads.
 * @property {string} [tone] A colour of the style sheet.
 * @property {boolean} [isHollow]
 */
/** @typedef {{ name: string, points: Point[], tone?: string, style?: "line" | "dots" | "both" }} Series */
/** @typedef {{ name: string, bars: Omit<Point, "x">[] }} Bars */

/** @type {any} */
const Chart = Reflect.get(window, "Chart");

/** The height of a row beside a table, and of the table's header. `.aligned` in the style sheet has the same. */
const ROW_PIXELS = 32;
const SERIES_TONES = ["accent", "series-2", "series-3", "series-4"];

/** A chart that lives as long as it is on the page, and is drawn again only if its data or the theme changes. */
class ChartBox extends HTMLElement {
  /** @type {() => any} */
  configure = () => ({});
  signature = "";
  pixels = 0;
  /** @type {any} */
  chart;

  draw = () => {
    this.style.height = `${this.pixels}px`;
    Chart.defaults.font.family = getComputedStyle(this).fontFamily;
    Chart.defaults.color = colour("muted");
    const { data, options, type } = this.configure();
    if (this.chart) Object.assign(this.chart, { data, options }).update();
    else this.chart = new Chart(this.firstChild, { type, data, options, plugins: [whiskers] });
  };

  connectedCallback() {
    this.draw();
    addEventListener("themechange", this.draw);
  }

  disconnectedCallback() {
    removeEventListener("themechange", this.draw);
    this.chart?.destroy();
    this.chart = undefined;
  }

  /** @param {ChartBox} next */
  adopt({ configure, signature, pixels }) {
    const isNew = signature !== this.signature;
    Object.assign(this, { configure, signature, pixels });
    if (isNew) this.draw();
    else this.style.height = `${pixels}px`;
  }
}
customElements.define("chart-box", ChartBox);

/** @type {(label: string, pixels: number, data: unknown, configure: () => unknown) => HTMLElement} */
const box = (label, pixels, data, configure) =>
  Object.assign(h("chart-box", { "data-key": label }, h("canvas", { role: "img", "aria-label": label })), {
    configure,
    pixels,
    signature: JSON.stringify(data),
  });

/** @type {(tone: string, opacity: number) => string} */
const faded = (tone, opacity) => colour(tone).replace("rgb(", "rgba(").replace(")", `, ${opacity})`);

/** Draws each point's interval, which Chart.js has no element for. */
const whiskers = {
  id: "whiskers",
  /** @param {any} chart */
  afterDatasetsDraw(chart) {
    const { ctx, scales } = chart;
    const isSideways = chart.options.indexAxis === "y";
    /** @type {(along: number, across: number) => number[]} */
    const at = (along, across) => (isSideways ? [along, across] : [across, along]);
    ctx.save();
    for (const [index, { source, whiskerColours, cap }] of chart.data.datasets.entries()) {
      if (!chart.isDatasetVisible(index)) continue;
      for (const [position, mark] of chart.getDatasetMeta(index).data.entries()) {
        const { low, high } = source[position];
        if (!isNumber(low) || !isNumber(high)) continue;
        const ends = [low, high].map((value) => (isSideways ? scales.x : scales.y).getPixelForValue(value));
        const across = isSideways ? mark.y : mark.x;
        ctx.beginPath();
        ctx.moveTo(...at(ends[0], across));
        ctx.lineTo(...at(ends[1], across));
        for (const end of cap ? ends : []) {
          ctx.moveTo(...at(end, across - cap));
          ctx.lineTo(...at(end, across + cap));
        }
        Object.assign(ctx, { strokeStyle: whiskerColours[position] ?? whiskerColours[0], lineWidth: 1.5 }).stroke();
      }
    }
    ctx.restore();
  },
};

/**
 * Chart.js fits an axis to the values, and would cut their intervals off.
 * @type {(points: Omit<Point, "x">[]) => { suggestedMin?: number, suggestedMax?: number }}
 */
function spanning(points) {
  const ends = points.flatMap(({ y, low, high }) => [y, low, high]).filter(isNumber);
  if (!ends.length) return {};
  const [least, most] = [ends.reduce((a, b) => Math.min(a, b)), ends.reduce((a, b) => Math.max(a, b))];
  // Around a constant rate it would go below 0 or above 1.
  const isConstantRate = least === most && (least === 0 || least === 1);
  return isConstantRate ? { suggestedMin: 0, suggestedMax: 1 } : { suggestedMin: least, suggestedMax: most };
}

/** @type {(more?: object) => object} */
const valueAxis = (more) => ({
  type: "linear",
  border: { display: false },
  grid: { color: colour("grid"), drawTicks: false },
  ticks: { maxTicksLimit: 7, padding: 8, maxRotation: 0 },
  ...more,
});

/** @type {(hasLegend: boolean) => object} */
function commonOptions(hasLegend) {
  /** @type {(item: any) => Point} */
  const pointOf = (item) => item.dataset.source[item.dataIndex];
  /** @type {(marks: any[], chart: any) => string | undefined} */
  const hrefOf = ([mark], chart) => mark && chart.data.datasets[mark.datasetIndex].source[mark.index].href;
  /** @type {(item: any) => string} */
  const label = (item) => {
    const { y, low, high, remark } = pointOf(item);
    return remark ?? `${item.dataset.label}: ${decimal(y)}${isNumber(low) ? ` (${interval(low, high)})` : ""}`;
  };
  return {
    animation: false,
    maintainAspectRatio: false,
    locale: "en-US",
    /** @type {(event: unknown, marks: any[], chart: any) => void} */
    onClick: (_, marks, chart) => {
      const href = hrefOf(marks, chart);
      if (href) location.assign(href);
    },
    /** @type {(event: unknown, marks: any[], chart: any) => void} */
    onHover: (_, marks, chart) => chart.canvas.classList.toggle("leads", Boolean(hrefOf(marks, chart))),
    plugins: {
      legend: { display: hasLegend, align: "end", labels: { boxWidth: 10, boxHeight: 10 } },
      tooltip: {
        displayColors: hasLegend,
        callbacks: { label, title: (/** @type {any[]} */ [item]) => item && (pointOf(item).title ?? item.label) },
      },
    },
  };
}

/**
 * Values over steps, rows or runs.
 * @type {(label: string, across: string, series: Series[], pixels?: number) => HTMLElement}
 */
export function lineChart(label, across, series, pixels = 240) {
  /** @type {(series: Series, index: number) => object} */
  const dataset = ({ name, points, style = "line", tone = SERIES_TONES[0] }) => {
    // A field that is measured now and then would have no line at all if gaps broke it.
    const source = points.filter(({ y }) => y !== null);
    const [solid, surface, isCrowded] = [colour(tone), colour("surface"), source.length > 120];
    const radius = style === "dots" ? (isCrowded ? 1.6 : 3) : isCrowded ? 0 : style === "both" ? 4 : 0;
    return {
      label: name,
      source,
      data: source.map(({ x, y }) => ({ x, y })),
      showLine: style !== "dots",
      borderColor: style === "both" && !isCrowded ? faded(tone, 0.3) : solid,
      borderWidth: isCrowded ? 1.25 : 1.75,
      backgroundColor: solid,
      pointBorderColor: solid,
      pointBackgroundColor: isCrowded ? solid : source.map((point) => (point.isHollow ? surface : solid)),
      pointRadius: source.length <= 12 ? Math.max(radius, 2.5) : radius,
      clip: 8,
      whiskerColours: [faded(tone, isCrowded ? 0.12 : 0.6)],
      cap: isCrowded ? 0 : 4,
    };
  };
  const points = series.flatMap((each) => each.points);
  const margin = series.some(({ style }) => style === "both") ? 0.5 : 0;
  const last = points.reduce((most, { x }) => Math.max(most, x), 1);
  return box(label, pixels, [across, series], () => ({
    type: "line",
    data: { datasets: series.map(dataset) },
    options: {
      ...commonOptions(series.length > 1),
      parsing: false,
      interaction: { mode: "nearest", axis: "x", intersect: false },
      scales: {
        x: valueAxis({
          min: 1 - margin,
          max: Math.max(last + margin, 1.5),
          grid: { display: false },
          title: { display: true, text: across },
          ticks: { precision: 0, maxTicksLimit: 9, maxRotation: 0, includeBounds: false },
        }),
        y: valueAxis(spanning(points)),
      },
    },
  }));
}

/**
 * Bars that lie sideways, so that long labels can be read. Each group has a bar for each label.
 * @type {(label: string, labels: string[], groups: Bars[], rows?: number) => HTMLElement}
 */
export function barChart(label, labels, groups, rows = labels.length) {
  /** @type {(group: Bars, index: number) => object} */
  const dataset = ({ name, bars }, index) => ({
    label: name,
    source: bars,
    data: bars.map(({ y }) => y),
    backgroundColor: bars.map(({ tone }) => faded(tone ?? SERIES_TONES[index % SERIES_TONES.length], 0.8)),
    borderRadius: 2,
    maxBarThickness: 20,
    whiskerColours: [faded("text", 0.7)],
    cap: 2,
  });
  const pixels = 40 + (groups.length > 1 ? 30 : 0) + rows * (14 + 14 * groups.length);
  const all = groups.flatMap(({ bars }) => bars);
  const precision = all.every(({ y }) => Number.isInteger(y)) ? 0 : undefined;
  return box(label, pixels, [labels, groups], () => ({
    type: "bar",
    data: { labels, datasets: groups.map(dataset) },
    options: {
      ...commonOptions(groups.length > 1),
      indexAxis: "y",
      scales: {
        x: valueAxis({ ...spanning(all), beginAtZero: true, ticks: { precision, maxTicksLimit: 7, maxRotation: 0 } }),
        y: { grid: { display: false }, ticks: { color: colour("text"), autoSkip: false } },
      },
    },
  }));
}

/**
 * Changes and their intervals around zero, each level with its row of the table beside it.
 * @type {(label: string, changes: Omit<Point, "x">[]) => HTMLElement}
 */
export function changeChart(label, changes) {
  const { suggestedMin = 0, suggestedMax = 0 } = spanning(changes);
  const reach = 1.15 * Math.max(-suggestedMin, suggestedMax) || 0.1;
  return box(label, ROW_PIXELS * (changes.length + 1), changes, () => {
    const colours = changes.map(({ tone }) => colour(tone ?? "muted"));
    const [zero, grid] = [colour("muted"), colour("grid")];
    const dataset = {
      source: changes,
      data: changes.map(({ y }, row) => ({ x: y, y: row })),
      pointBackgroundColor: colours,
      pointBorderColor: colours,
      pointRadius: 4,
      whiskerColours: colours,
      cap: 4,
    };
    return {
      type: "scatter",
      data: { datasets: [dataset] },
      options: {
        ...commonOptions(false),
        indexAxis: "y",
        layout: { autoPadding: false },
        interaction: { mode: "nearest", axis: "y", intersect: false },
        scales: {
          x: valueAxis({
            position: "top",
            min: -reach,
            max: reach,
            ticks: { maxTicksLimit: 9, padding: 8, maxRotation: 0, includeBounds: false },
            grid: { color: (/** @type {any} */ { tick }) => (tick?.value === 0 ? zero : grid), drawTicks: false },
            afterFit: (/** @type {any} */ axis) => Object.assign(axis, { height: ROW_PIXELS }),
          }),
          y: { type: "linear", display: false, reverse: true, min: -0.5, max: changes.length - 0.5 },
        },
      },
    };
  });
}
