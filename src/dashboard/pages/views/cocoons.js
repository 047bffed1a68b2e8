// A store of cocoons, and whether its seal holds.

import { errorAsValue, get, getForWorkspace } from "../api.js";
import { h } from "../dom.js";
import { counted, decimal, plain, time } from "../format.js";
import { link } from "../router.js";
import { pager, serverPage, table } from "../table.js";
import { list, record, records, text } from "../values.js";
import { badge, card, code, empty, heading, listOf, menu, muted, notice, options, searchBox } from "../widgets.js";

/** @typedef {import("../values.js").Fields} Fields */

const SEAL_WAIT_MS = 200;
const MAX_PROBLEMS = 20;

/** @type {(name: string) => boolean} */
export const isQuarantined = (name) => name.startsWith("quarantine/");

/**
 * The fields of a cocoon, of a v3 block with no wrapper, or of a legacy record.
 * @type {(stored: unknown) => Fields}
 */
export const fieldsOf = (stored) => ({
  ...record(stored),
  ...record(record(stored).wrapped),
  ...record(record(stored).v3),
});

/**
 * Verifying reads every file. So the page waits only briefly, and is refreshed when the answer comes.
 * @type {(store: string, version: string, refresh: () => void) => Promise<Fields | undefined>}
 */
export async function sealOf(store, version, refresh) {
  const verified = get("/api/seal", { store }, version).catch(errorAsValue);
  const seal = await Promise.race([verified, new Promise((resolve) => setTimeout(resolve, SEAL_WAIT_MS))]);
  if (!seal) verified.then(refresh, refresh);
  return seal;
}

/** @type {(seal: Fields | undefined) => HTMLElement} */
function sealNotice(seal) {
  if (!seal) return notice("neutral", "Verifying the seal…");
  if (seal.error) return notice("bad", h("strong", {}, "The seal cannot be verified. "), seal.error);
  const problems = records(seal.problems);
  if (!problems.length) {
    return notice(
      "good",
      h("strong", {}, "The seal is intact. "),
      `The ledger has ${counted(seal.entries, "record")}, and its head is `,
      code(seal.head),
    );
  }
  return notice(
    "bad",
    h("strong", {}, `The seal is broken: ${counted(problems.length, "problem")}.`),
    listOf("ul", problems.slice(0, MAX_PROBLEMS), ({ path, message }) => [code(path), " ", text(message)]),
    problems.length > MAX_PROBLEMS && [code("warrant audit verify"), " lists them all."],
  );
}

/** @type {import("../main.js").View} */
export async function cocoons({ listing, query, refresh }) {
  const wanted = { store: query.get("store"), search: query.get("search") };
  const page = await serverPage(
    query,
    (range) => getForWorkspace(listing, "/api/cocoons", { ...wanted, ...range }),
    (answer) => answer.matching,
  );
  const { store } = page;
  if (!list(page.stores).length)
    return empty(
      "No cocoons yet",
      code("warrant audit ask QUESTION"),
      " stores each answer and its checks as a cocoon, a record whose later edits can be detected.",
    );
  const seal = await sealOf(store, `${listing.tag} ${page.total}`, refresh);
  const faults = new Map(records(seal?.problems).map(({ path, kind }) => [path, kind]));
  /** @type {(row: Fields) => unknown} */
  const marks = ({ name, problem }) => [
    isQuarantined(name) && badge("quarantined"),
    problem && h("span", { title: problem }, badge("unreadable")),
    badge(faults.get(name), "bad"),
  ];
  /** @type {import("../table.js").Column<Fields>[]} */
  const columns = [
    {
      title: "Question",
      kind: "wide",
      cell: ({ name, fields }) =>
        h("a", { href: link(["cocoon"], { store, name }), title: fields.query }, text(fields.query) || name),
    },
    { title: "Warnings", cell: marks },
    { title: "Complexity", cell: ({ fields }) => muted(plain(fields.complexity)) },
    { title: "Execution path", cell: ({ fields }) => muted(plain(fields.execution_path)) },
    { title: "Guardian", cell: ({ fields }) => badge(fields.guardian_safety_status) },
    { title: "Echo risk", cell: ({ fields }) => plain(fields.echo_risk) },
    { title: "Ethics (eta)", kind: "number", cell: ({ fields }) => decimal(fields.eta_score) },
    {
      title: "Integrity",
      cell: ({ fields }) => [decimal(fields.cocoon_integrity_score), " ", badge(fields.cocoon_integrity)],
    },
    { title: "Written", cell: ({ fields }) => muted(time(fields.timestamp)) },
  ];
  /** @type {Fields[]} */
  const rows = records(page.cocoons).map((each) => ({ ...each, fields: fieldsOf(each.record) }));
  return [
    heading("Cocoons", h("div.toolbar.end", {}, menu("Store", "store", options(page.stores, store)))),
    sealNotice(seal),
    card(
      "Records",
      searchBox("Search cocoons", query),
      table(columns, rows, { key: ({ name }) => name }),
      pager(query, page.matching),
    ),
  ];
}
