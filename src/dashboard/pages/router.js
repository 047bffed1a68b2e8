// All state of a page is in the URL's fragment, as `#/path?query`, so any view can be bookmarked.

/** @typedef {{ path: string[], query: URLSearchParams }} Route */
/** @typedef {Record<string, string | number | boolean | string[] | null | undefined>} Parameters */

/** @returns {Route} */
export function currentRoute() {
  const [path, ...query] = location.hash.slice(1).split("?");
  return { path: path.split("/").filter(Boolean).map(decode), query: new URLSearchParams(query.join("?")) };
}

/** @type {(part: string) => string} */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/**
 * A query string with its `?`. An empty value removes its name, and a list repeats it.
 * @type {(parameters: Parameters, base?: URLSearchParams) => string}
 */
export function queryString(parameters, base) {
  const query = new URLSearchParams(base);
  for (const [name, value] of Object.entries(parameters)) {
    query.delete(name);
    for (const each of [value].flat()) if (each || each === 0) query.append(name, String(each));
  }
  return query.size ? `?${query}` : "";
}

/** @type {(path: string[], parameters?: Parameters, base?: URLSearchParams) => string} */
export const link = (path, parameters = {}, base = undefined) =>
  `#/${path.map(encodeURIComponent).join("/")}${queryString(parameters, base)}`;

/**
 * Changes this page's state. With `replace` the Back button skips the change.
 * @type {(changes: Parameters, options?: { replace?: boolean }) => void}
 */
export function update(changes, { replace = false } = {}) {
  const { path, query } = currentRoute();
  location[replace ? "replace" : "assign"](link(path, changes, query));
}

/**
 * Adds a value to a repeated parameter, or takes it out.
 * @type {(name: string, value: string) => void}
 */
export function toggle(name, value) {
  const values = currentRoute().query.getAll(name);
  const toggled = values.includes(value) ? values.filter((each) => each !== value) : [...values, value];
  update({ [name]: toggled }, { replace: true });
}
