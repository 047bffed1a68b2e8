// Numbers, times and commands as text.

import { isNumber, list, text } from "./values.js";

export const ABSENT = "–";

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @type {(value: unknown) => string} */
export const count = (value) => (isNumber(value) ? grouped.format(value) : ABSENT);

/** @type {(amount: number, noun: string) => string} */
export const counted = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/**
 * Three decimals as on the command line, but a small value never reads as zero.
 * @type {(value: unknown) => string}
 */
export function decimal(value) {
  if (!isNumber(value)) return ABSENT;
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 0.0005)) return value.toExponential(1);
  return size >= 1000 || (size > 1 && Number.isInteger(value)) ? count(value) : value.toFixed(3);
}

/** @type {(value: unknown) => string} */
export const signed = (value) =>
  isNumber(value) && value !== 0 ? (value > 0 ? "+" : "−") + decimal(Math.abs(value)) : decimal(value);

/** @type {(low: unknown, high: unknown, show?: (value: unknown) => string) => string} */
export const interval = (low, high, show = decimal) =>
  isNumber(low) && isNumber(high) ? `${show(low)} to ${show(high)}` : ABSENT;

/**
 * Any value of a row. Whole numbers may be ids, so they are left as they are.
 * @type {(value: unknown) => string}
 */
export function plain(value) {
  if (value == null) return ABSENT;
  if (Array.isArray(value)) return value.map(plain).join(", ") || "none";
  return isNumber(value) && !Number.isInteger(value) ? decimal(value) : text(value);
}

/** @type {(value: unknown) => string} */
export const dollars = (value) => (isNumber(value) ? `$${value.toFixed(value > 0 && value < 1 ? 4 : 2)}` : ABSENT);

/** @type {(seconds: unknown) => string} */
export function duration(seconds) {
  if (!isNumber(seconds)) return ABSENT;
  if (seconds < 100) return `${seconds.toFixed(1)} s`;
  return seconds < 6000 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/**
 * In the browser's time zone, from ISO text or Unix seconds.
 * @type {(value: unknown) => string}
 */
export function time(value) {
  const date = new Date(isNumber(value) ? value * 1000 : text(value));
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return Number.isNaN(local.getTime()) ? ABSENT : local.toISOString().slice(0, 19).replace("T", " ");
}

/** @type {(value: unknown) => string} */
export const digest = (value) => text(value).slice(0, 12) || ABSENT;

/**
 * Quoted so that it can be pasted into a shell.
 * @type {(words: unknown) => string}
 */
export function command(words) {
  /** @type {(word: string) => string} */
  const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return ["warrant", ...list(words).map(text).map(quoted)].join(" ");
}
