// The small parts that views share.

import { beingTyped, disclosure, h } from "./dom.js";
import { decimal, plain } from "./format.js";
import { link, update } from "./router.js";
import { entries, isNumber, isRecord, text } from "./values.js";

const TYPING_MS = 200;

const TONES = Object.entries({
  good: ["complete", "better", "SUPPORT", "supports", "pass", "intact", "added"],
  bad: [
    "failed",
    "killed",
    "worse",
    "CONTRADICT",
    "refutes",
    "contradicted",
    "HIGH",
    "block",
    "quarantined",
    "unreadable",
    "removed",
  ],
  warn: ["interrupted", "MIXED", "unsupported", "MEDIUM", "flag", "partial", "edited", "changed"],
  info: ["running", "LOW", "higher", "lower"],
});

/** @type {(word: unknown) => string} */
export const toneOf = (word) => TONES.find(([, words]) => words.some((each) => each === word))?.[0] ?? "neutral";

/** @type {(word: unknown, tone?: string) => HTMLElement | null} */
export const badge = (word, tone = toneOf(word)) =>
  word == null ? null : h(`span.badge.${tone}${word === "running" ? ".live" : ""}`, {}, text(word));

/** @type {(...children: unknown[]) => HTMLElement} */
export const muted = (...children) => h("span.muted", {}, children);

/** @type {(value: unknown) => HTMLElement} */
export const code = (value) => h("code", {}, text(value));

/** @type {(value: unknown) => HTMLElement} */
export const prose = (value) => h("p.prose", {}, text(value));

/** @type {(source: unknown, words: unknown) => HTMLElement} */
export const quotation = (source, words) =>
  h("blockquote", {}, source != null && h("cite", {}, text(source)), text(words));

/** @type {(...children: unknown[]) => HTMLElement} */
export const note = (...children) => h("p.note", {}, children);

/** @type {(tone: string, ...children: unknown[]) => HTMLElement} */
export const notice = (tone, ...children) => h(`div.notice.${tone}`, {}, children);

/** @type {(title: string, ...children: unknown[]) => HTMLElement} */
export const empty = (title, ...children) => h("div.empty", {}, h("h2", {}, title), h("div", {}, children));

/** @type {(title: unknown, ...beside: unknown[]) => HTMLElement} */
export const heading = (title, ...beside) => h("div.heading", {}, h("h1", {}, title), beside);

/** @type {(title: string, beside: unknown, ...children: unknown[]) => HTMLElement} */
export const card = (title, beside, ...children) =>
  h("section.card", { "data-key": title, "aria-label": title }, h("header", {}, h("h2", {}, title), beside), children);

/** @type {typeof card} */
export const paddedCard = (title, beside, ...children) => card(title, beside, h("div.padded", {}, children));

/** @type {(...children: unknown[]) => HTMLElement} */
export const stack = (...children) => h("div.stack", {}, children);

/** @type {(wide: unknown, narrow: unknown) => HTMLElement} */
export const unevenColumns = (wide, narrow) => h("div.columns.uneven", {}, wide, narrow);

/** @type {<Item>(selector: string, items: Item[], show: (item: Item) => unknown) => HTMLElement} */
export function listOf(selector, items, show) {
  const lines = items.map((item) => h("li", {}, show(item)));
  return h(selector, {}, lines);
}

/** @type {(title: string, ...children: unknown[]) => HTMLElement} */
export const part = (title, ...children) => h("div.part", { "data-key": title }, h("h3", {}, title), children);

/** @type {(id: unknown, tab?: string) => HTMLElement} */
export const runLink = (id, tab = "") => h("a.id", { href: link(["run", text(id), tab].filter(Boolean)) }, text(id));

/**
 * A score. One that was not measured says so, and never looks like 0.
 * @type {(value: unknown) => unknown}
 */
export const measured = (value) => (isNumber(value) ? decimal(value) : h("span.unmeasured", {}, "unmeasured"));

/**
 * A score from 0 to 1, with a bar.
 * @type {(value: unknown) => unknown}
 */
export const meter = (value) =>
  h("span.meter", {}, isNumber(value) && h("progress", { value, max: 1, "aria-hidden": "true" }), measured(value));

/**
 * Names and values. Those with no value are left out.
 * @type {(pairs: [string, unknown][]) => HTMLElement}
 */
export const facts = (pairs) =>
  h(
    "dl.facts",
    {},
    pairs
      .filter(([, value]) => value != null && value !== false && value !== "")
      .map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );

/**
 * Any JSON value, laid out for reading.
 * @type {(value: unknown) => unknown}
 */
export function tree(value) {
  const MAX_SHOWN = 30;
  if (isRecord(value)) return facts(entries(value).map(([name, inner]) => [name, tree(inner)]));
  if (!Array.isArray(value)) return plain(value);
  const shown = value.slice(0, MAX_SHOWN);
  const rest = value.length > MAX_SHOWN && muted(` and ${value.length - MAX_SHOWN} more`);
  const isFlat = shown.every((each) => !isRecord(each) && text(each).length < 40);
  return [isFlat ? plain(shown) : listOf("ol.items", shown, tree), rest];
}

/** @type {(figures: [name: string, value: unknown, remark?: unknown][]) => HTMLElement} */
export const tiles = (figures) =>
  h(
    "dl.tiles",
    {},
    figures.map(([name, value, remark]) =>
      h("div", {}, h("dt", { title: name }, name), h("dd", {}, value), remark && h("dd.remark", {}, remark)),
    ),
  );

/** @type {(value: unknown, summary?: string) => HTMLElement} */
export const rawJson = (value, summary = "Raw JSON") =>
  disclosure(summary, () => h("pre.raw", { tabindex: 0 }, JSON.stringify(value, null, 2)));

/** @typedef {string | [value: string, label: string]} Choice */

/** @type {(choices: Choice[], chosen?: string | null) => HTMLElement[]} */
export const options = (choices, chosen) =>
  choices
    .map((choice) => (typeof choice === "string" ? [choice, choice] : choice))
    .map(([value, label]) => h("option", { value, selected: value === (chosen ?? ""), "data-key": value }, label));

/**
 * A menu that sets a parameter of the URL, along with any `others`.
 * @type {(label: string, parameter: string, children: unknown, others?: import("./router.js").Parameters) => HTMLElement}
 */
export function menu(label, parameter, children, others = {}) {
  /** @type {(event: { currentTarget: HTMLSelectElement }) => void} */
  const onchange = (event) => update({ ...others, [parameter]: event.currentTarget.value, page: null });
  return h("label.control", { "data-key": parameter }, label, h("select", { onchange, "aria-label": label }, children));
}

let typingTimer = 0;

/**
 * Sets the parameter `search` once typing pauses.
 * @type {(label: string, query: URLSearchParams) => HTMLElement}
 */
export function searchBox(label, query) {
  /** @type {(event: { currentTarget: HTMLInputElement }) => void} */
  const oninput = ({ currentTarget: input }) => {
    beingTyped.add(input);
    clearTimeout(typingTimer);
    typingTimer = setTimeout(() => {
      beingTyped.delete(input);
      if (input.isConnected) update({ search: input.value, page: null }, { replace: true });
    }, TYPING_MS);
  };
  const value = query.get("search") ?? "";
  return h("input.search", { type: "search", placeholder: label, "aria-label": label, value, oninput });
}

/** @type {(...controls: unknown[]) => HTMLElement} */
export const toolbar = (...controls) => h("div.toolbar", {}, controls);
