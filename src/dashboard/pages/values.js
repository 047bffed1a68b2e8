// Manifests and rows come from anyone's script, so each value is read through one of these.

/** @typedef {Record<string, any>} Fields */

/** @type {(value: unknown) => value is Fields} */
export const isRecord = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @type {(value: unknown) => value is number} */
export const isNumber = (value) => typeof value === "number" && Number.isFinite(value);

/** @type {(value: unknown) => Fields} */
export const record = (value) => (isRecord(value) ? value : {});

/** @type {(value: unknown) => any[]} */
export const list = (value) => (Array.isArray(value) ? value : []);

/** @type {(value: unknown) => Fields[]} */
export const records = (value) => list(value).filter(isRecord);

/** @type {(value: unknown) => [string, any][]} */
export const entries = (value) => Object.entries(record(value));

/** @type {(value: unknown) => number | null} */
export const numeric = (value) => (isNumber(value) || typeof value === "boolean" ? Number(value) : null);

/** @type {(value: unknown) => string} */
export const text = (value) => (value == null ? "" : typeof value === "string" ? value : JSON.stringify(value));

/** @type {<T>(values: T[]) => T[]} */
export const distinct = (values) => [...new Set(values)];

/**
 * The value at a dotted path. A key that has dots in it comes first.
 * @param {unknown} value
 * @param {string} path
 * @returns {any}
 */
export function valueAt(value, path) {
  /** @type {(from: unknown, key: string) => unknown} */
  const own = (from, key) => (isRecord(from) && Object.hasOwn(from, key) ? from[key] : undefined);
  return own(value, path) ?? path.split(".").reduce(own, value);
}

/**
 * The dotted paths at which some row has a value that passes, shallow ones first.
 * @param {unknown[]} rows
 * @param {(value: unknown) => boolean} passes
 * @returns {string[]}
 */
export function pathsOf(rows, passes) {
  const MAX_DEPTH = 3;
  const MAX_KEYS = 40;
  /** @type {Map<string, number>} */
  const depths = new Map();
  /** @type {(value: unknown, prefix: string, depth: number) => void} */
  const visit = (value, prefix, depth) => {
    for (const [key, inner] of entries(value)) {
      if (!isRecord(inner)) {
        if (passes(inner)) depths.set(prefix + key, depth);
      } else if (depth < MAX_DEPTH && !isKeyedByData(inner, MAX_KEYS)) visit(inner, `${prefix}${key}.`, depth + 1);
    }
  };
  for (const row of rows) visit(row, "", 1);
  return [...depths].sort((a, b) => a[1] - b[1]).map(([path]) => path);
}

/**
 * An object keyed by document ids has other keys in each row, so they are no columns.
 * @type {(value: Fields, maxKeys: number) => boolean}
 */
function isKeyedByData(value, maxKeys) {
  const keys = Object.keys(value);
  return keys.length > maxKeys || keys.every((key) => /^\d+$/.test(key));
}
