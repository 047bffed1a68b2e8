// Training curves. Each is drawn only if the steps have its field.

import { getForRun } from "../api.js";
import { lineChart } from "../charts.js";
import { h } from "../dom.js";
import { count, decimal } from "../format.js";
import { isNumber } from "../values.js";
import { card, empty, measured, muted, tiles } from "../widgets.js";
import { pointsOf } from "./series.js";

/** @typedef {import("./series.js").Curve} Curve */

/** @type {import("./run.js").Tab} */
export async function training({ run, first, sample }) {
  if (!first.total) {
    const finalLoss = isNumber(run.metrics.final_loss) && `Its final loss was ${decimal(run.metrics.final_loss)}.`;
    return empty(run.status === "running" ? "No step is finished yet" : "This run recorded no steps", finalLoss);
  }
  const weight = sample.every((step) => isNumber(step.num_tokens)) && "num_tokens";
  /** @type {Curve[]} */
  const [loss, rate, norm, invalid, tokens] = await Promise.all(
    [
      { field: "loss", weight },
      { field: "learning_rate" },
      { field: "gradient_norm" },
      { field: "citation_invalid_rate" },
      { field: "num_tokens" },
    ].map((parameters) => getForRun(run, "/api/series", parameters)),
  );
  /** @type {(title: string, curve: Curve, values: import("./series.js").Values, remark?: string, style?: "dots") => unknown} */
  const chart = (title, curve, values, remark, style) =>
    values.some(isNumber) &&
    card(
      title,
      muted(remark),
      lineChart(title, "step", [{ name: title, points: pointsOf(curve, values), style }], 200),
    );
  const grouping = loss.step > 1 ? `Each point stands for ${count(loss.step)} steps` : undefined;
  const hasTokens = tokens.value.some(isNumber);
  return [
    tiles([
      ["Steps", count(first.total)],
      ["First loss", measured(sample[0].loss)],
      ["Latest loss", measured(loss.value.findLast(isNumber))],
      ["Mean loss", measured(loss.cumulative.findLast(isNumber))],
      ["Tokens", hasTokens ? count(tokens.sum?.findLast(isNumber)) : measured(null)],
    ]),
    h(
      "div.columns",
      {},
      chart("Loss per step", loss, loss.value, grouping),
      chart("Cumulative loss", loss, loss.cumulative, `The mean so far${weight ? ", weighted by tokens" : ""}`),
      chart("Learning rate", rate, rate.value),
      chart("Gradient norm", norm, norm.value),
      chart("Invalid citations", invalid, invalid.value, "citation_invalid_rate, where it was measured", "dots"),
      hasTokens && chart("Tokens", tokens, tokens.sum ?? [], "The sum so far"),
    ),
  ];
}
