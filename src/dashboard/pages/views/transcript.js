// One episode, as a conversation.

import { getForWorkspace } from "../api.js";
import { disclosure, h } from "../dom.js";
import { count, counted } from "../format.js";
import { link } from "../router.js";
import { entries, isNumber, isRecord, record, records, text } from "../values.js";
import {
  badge,
  code,
  facts,
  heading,
  muted,
  notice,
  paddedCard,
  part,
  prose,
  rawJson,
  stack,
  tree,
} from "../widgets.js";

/** @typedef {import("../values.js").Fields} Fields */

/** Tools return whole papers, which would bury the model's own words. */
const MAX_CHARACTERS = 900;

/** @type {import("../main.js").View} */
export async function transcript({ listing, query }) {
  const path = query.get("path") ?? "";
  const answer = await getForWorkspace(listing, "/api/transcript", { path });
  const [meta, turns, events] = [record(answer.meta), records(answer.turns), records(answer.events)];
  const toolNames = new Map(turns.flatMap((turn) => records(turn.tool_calls)).map((call) => [call.id, call.name]));
  const results = events.filter(({ kind }) => /^(final|idea)/.test(text(kind)));
  // An episode that was resumed has got past its earlier errors.
  const ending = !results.length && events.findLast(({ kind }) => kind === "error");
  const messages = turns.map((turn) => message(turn, toolNames.get(turn.tool_call_id)));
  const conversation = stack(
    results.map(outcome),
    ending && notice("warn", `It ended with no result: ${text(record(ending.payload).message ?? ending.payload)}`),
    h("ol.turns", { "aria-label": "Conversation" }, messages),
  );
  const episode = paddedCard("Episode", null, about(meta, turns, events), rawJson(answer));
  return h(
    "div.stack",
    { "data-key": path },
    heading([h("a", { href: link(["ideas"]) }, "Transcripts"), muted(" / "), path.split("/").at(-1)]),
    h("div.columns.with-margin", {}, conversation, stack(episode)),
  );
}

/** @type {(event: Fields) => HTMLElement} */
function outcome({ kind, payload }) {
  const order = (/** @type {string} */ name) => Number(name !== "motivation");
  const fields = entries(payload).sort(([a], [b]) => order(a) - order(b));
  const body = isRecord(payload) ? fields.map(([name, value]) => part(name, prose(value))) : prose(payload);
  return paddedCard(text(kind).includes("idea") ? "The idea" : "The result", null, body);
}

/** @type {(content: string) => unknown} */
function folded(content) {
  const characters = [...content];
  if (characters.length <= 1.5 * MAX_CHARACTERS) return prose(content);
  const [start, rest] = [characters.slice(0, MAX_CHARACTERS), characters.slice(MAX_CHARACTERS)];
  return [prose(start.join("")), disclosure(`${count(rest.length)} more characters`, () => prose(rest.join("")))];
}

/** @type {(turn: Fields, tool: unknown) => HTMLElement} */
function message(turn, tool) {
  const content = text(turn.content);
  const calls = records(turn.tool_calls).map((call) =>
    h(
      "div.call",
      {},
      h("div", {}, muted("calls "), code(call.name)),
      tree(call.args ?? call.arguments),
      call.error && badge(call.error, "bad"),
    ),
  );
  return h(
    "li",
    { "data-role": turn.role },
    h("div.speaker", {}, text(turn.role)),
    h(
      "div.said",
      {},
      tool != null && h("div", {}, code(tool), " ", turn.is_error && badge("error", "bad")),
      content && (turn.role === "assistant" ? prose(content) : folded(content)),
      calls,
      !content && !calls.length && muted("The message is empty."),
    ),
  );
}

/** @type {(meta: Fields, turns: Fields[], events: Fields[]) => HTMLElement} */
function about(meta, turns, events) {
  const usages = events.filter(({ kind }) => kind === "usage").map(({ payload }) => record(record(payload).usage));
  /** @type {(field: string) => unknown} */
  const total = (field) =>
    usages.length > 0 &&
    usages.every((usage) => isNumber(usage[field])) &&
    count(usages.reduce((sum, usage) => sum + usage[field], 0));
  const steering =
    isRecord(meta.condition) && (Object.values(meta.condition).filter(Boolean).map(text).join(", ") || "none");
  const tools = records(meta.tools).map((tool) => h("div", { title: tool.description }, code(tool.name)));
  return facts([
    ["Model", text(meta.model)],
    ["Provider", text(meta.provider)],
    ["Paper", text(meta.paper_id)],
    ["Steering", steering],
    ["Length", counted(turns.filter(({ role }) => role === "assistant").length, "turn")],
    ["Input tokens", total("input_tokens")],
    ["Output tokens", total("output_tokens")],
    ["Tools", tools.length > 0 && tools],
    ...entries(meta.settings).map(([name, value]) => /** @type {[string, string]} */ ([name, text(value)])),
  ]);
}
