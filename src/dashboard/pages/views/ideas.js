// The workspace's transcripts, and its analyses of ideas.

import { getForWorkspace } from "../api.js";
import { h } from "../dom.js";
import { count, time } from "../format.js";
import { link } from "../router.js";
import { localPage, pager, table } from "../table.js";
import { distinct, records, text } from "../values.js";
import { card, code, empty, heading, menu, muted, options, runLink, searchBox, toolbar } from "../widgets.js";

/** @typedef {import("../values.js").Fields} Fields */
/** @typedef {import("../api.js").Run} Run */

const MAX_ANALYSES = 5;
const EPISODES = "ideation";

/**
 * The stage in whose runs a transcript lies. Ideation keeps its own outside them.
 * @type {(transcript: Fields) => string}
 */
const originOf = ({ path }) => /^artifacts\/([^/]+)\//.exec(text(path))?.[1] ?? EPISODES;

/** @type {import("../main.js").View} */
export async function ideas({ listing, query }) {
  const all = records((await getForWorkspace(listing, "/api/transcripts")).transcripts);
  const analyses = listing.runs.filter((run) => run.stage === "ideas-analyze" && run.status === "complete");
  if (!all.length && !analyses.length) {
    return empty(
      "No transcripts yet",
      code("warrant ideas ideate"),
      " writes them, and ",
      code("warrant ideas analyze"),
      " compares the ideas' labels.",
    );
  }
  const search = query.get("search")?.trim().toLowerCase() ?? "";
  // An audit leaves ten transcripts for each question, which would bury the episodes of ideation.
  const origins = distinct([...all.map(originOf).filter((each) => each === EPISODES), ...all.map(originOf)]);
  const origin = origins.find((each) => each === query.get("origin")) ?? origins[0];
  const matching = all.filter((each) => originOf(each) === origin && text(each.path).toLowerCase().includes(search));
  const page = localPage(matching, query, (each, sort) => each[sort]);
  /** @type {import("../table.js").Column<Fields>[]} */
  const columns = [
    {
      title: "Transcript",
      sort: "name",
      kind: "wide",
      cell: ({ path, name }) => h("a", { href: link(["transcript"], { path }), title: name }, name),
    },
    { title: "Folder", sort: "folder", kind: "wide", cell: ({ folder }) => h("span.muted", { title: folder }, folder) },
    { title: "Size", sort: "bytes", kind: "number", cell: ({ bytes }) => `${count(Math.ceil(bytes / 1000))} kB` },
    { title: "Changed", sort: "modified", cell: ({ modified }) => muted(time(modified)) },
  ];
  return [
    heading("Ideas"),
    analyses.length > 0 && analysisList(analyses),
    card(
      "Transcripts",
      toolbar(
        origins.length > 1 && menu("From", "origin", options(origins, origin)),
        searchBox("Search transcripts", query),
      ),
      table(columns, page, { query, key: ({ path }) => path }),
      pager(query, matching.length),
    ),
  ];
}

/** @type {(analyses: Run[]) => HTMLElement} */
function analysisList(analyses) {
  /** @type {import("../table.js").Column<Run>[]} */
  const columns = [
    { title: "Analysis", cell: (run) => runLink(run.run_id, "distributions") },
    { title: "Ideas", kind: "number", cell: (run) => count(run.metrics.ideas) },
    { title: "Started", kind: "number", cell: (run) => muted(time(run.timestamp)) },
  ];
  const more =
    analyses.length > MAX_ANALYSES &&
    h("a", { href: link([], { stage: "ideas-analyze" }) }, `All ${count(analyses.length)}`);
  return card("Label distributions", more, table(columns, analyses.slice(0, MAX_ANALYSES)));
}
