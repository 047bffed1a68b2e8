// Requests to the server, and which answers may be used again.

import { queryString } from "./router.js";

/**
 * @typedef {object} Run
 * @property {string} run_id
 * @property {string} stage
 * @property {string | null} timestamp
 * @property {string} status
 * @property {boolean} is_thinker
 * @property {Record<string, number | null>} metrics
 * @property {Record<string, [number, number]>} intervals
 * @property {Record<string, number>} lost
 * @property {string | null} data A digest of the files that it read.
 * @property {number | null} rows
 * @property {number | null} failed
 * @property {number | null} limit
 * @property {unknown} shard
 * @property {number | null} seconds
 * @property {number | null} cost
 * @property {string | null} replay_of
 */
/** @typedef {{ workspace: string, runs: Run[], unreadable: { path: string, error: string }[], tag: string }} Listing */
/** @typedef {{ position: number, row: any }} PositionedRow */
/** @typedef {{ source: string | null, total: number, matching: number, broken: number, rows: PositionedRow[] }} Rows */
/** @typedef {import("./router.js").Parameters} Parameters */

/** The server answered with an error. */
export class HttpError extends Error {}

/** The server did not answer. */
export class Unreachable extends Error {}

const MAX_CACHED = 40;

/** @type {Map<string, Promise<any>>} */
const cache = new Map();

/** @type {Listing | undefined} */
let listing;

/**
 * Every page needs the list of runs. The page loads this module first, so that the list comes while the others load.
 * @type {ReturnType<typeof request> | undefined}
 */
let prefetch = request("/api/runs");

/**
 * Ids of 64 bits would lose digits as doubles, so they become text.
 * @type {(json: string) => any}
 */
function parse(json) {
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const exact = (_, value, { source = "" } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? source : value;
  return JSON.parse(json, /[:,[]\s*-?\d{16}/.test(json) ? exact : undefined);
}

/** @type {(url: string, headers?: Record<string, string>) => Promise<{ body: any, tag: string }>} */
async function request(url, headers) {
  let response, body;
  try {
    response = await fetch(url, { headers, cache: "no-store" });
    body = await response.text();
  } catch {
    throw new Unreachable("The server does not answer. Is `warrant serve` still running?");
  }
  if (response.status >= 400) {
    throw new HttpError(body.startsWith("{") ? parse(body).error : `${response.status} ${response.statusText}`);
  }
  return { body: response.status === 304 ? undefined : parse(body), tag: response.headers.get("ETag") ?? "" };
}

/**
 * The same object as last time, unless a run has changed.
 * @returns {Promise<Listing>}
 */
export async function fetchListing() {
  const answer = prefetch ?? request("/api/runs", listing?.tag ? { "If-None-Match": listing.tag } : {});
  prefetch = undefined;
  const { body, tag } = await answer;
  if (body) listing = { ...body, tag };
  return /** @type {Listing} */ (listing);
}

/**
 * @param {string} path
 * @param {Parameters} parameters
 * @param {string | null} version The answer is used again while this stays the same, and never if it is null.
 * @returns {Promise<any>}
 */
export function get(path, parameters, version) {
  const url = path + queryString(parameters);
  const key = `${version} ${url}`;
  const answer = cache.get(key) ?? request(url).then(({ body }) => body);
  if (version !== null) {
    cache.delete(key);
    cache.set(key, answer);
    answer.catch((error) => error instanceof Unreachable && cache.delete(key));
    if (cache.size > MAX_CACHED) cache.delete([...cache.keys()][0]);
  }
  return answer;
}

/** So that a page that is opened again shows the files as they are now. */
export const clearCache = () => cache.clear();

/**
 * Something of one run, which cannot change once the run has ended.
 * @type {(run: Run, path: string, parameters?: Parameters) => Promise<any>}
 */
export const getForRun = (run, path, parameters = {}) =>
  get(path, { run_id: run.run_id, ...parameters }, run.status === "running" ? null : run.status);

/** @type {(listing: Listing) => boolean} */
export const hasRunningRun = ({ runs }) => runs.some((run) => run.status === "running");

/**
 * Something that any run may write to.
 * @type {(listing: Listing, path: string, parameters?: Parameters) => Promise<any>}
 */
export const getForWorkspace = (listing, path, parameters = {}) =>
  get(path, parameters, hasRunningRun(listing) ? null : listing.tag);

/**
 * The server's reason in place of an answer, for a part of a page that may fail alone.
 * @type {(error: unknown) => { error: string }}
 */
export function errorAsValue(error) {
  if (error instanceof HttpError) return { error: error.message };
  throw error;
}
