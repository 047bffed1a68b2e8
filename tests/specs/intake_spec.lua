local annotations, archetypes = require("ideas.annotate.annotations"), require("ideas.annotate.archetypes")
local fs, json, jsonl = require("warrant.fs"), require("warrant.json"), require("warrant.jsonl")
local ingest, inputs = require("ideas.corpus.ingest.input"), require("claims.datasets.inputs")
local records, sno_rows = require("warrant.records"), require("claims.sno.sno_rows")
local test, validation = require("warrant.test"), require("claims.train.file_validation")

---Reads the same rows from each format, and gives what all agree on.
local function read_alike(rows, read)
  fs.write("rows.json", json.encode(rows, { pretty = true }))
  for _, name in ipairs({ "rows.jsonl", "rows.csv", "rows.tsv" }) do
    records.write(name, rows)
    test.equal(read(name), read("rows.json"))
  end
  return read("rows.csv")
end

local function without(field, list)
  for _, each in ipairs(list) do
    each[field] = nil
  end
  return list
end

local function judged(path)
  return without("row", annotations.read(path))
end

test.case("annotations are the same in each format", function()
  local rows = jsonl.read("data/ideas/annotations.jsonl")
  rows[1].digest, rows[1].imported, rows[2].digest, rows[2].imported = "12", true, "12", false
  local read = read_alike(rows, judged)
  test.equal({ #read, read[1].is_imported, read[2].is_imported }, { #rows, true, false })
end)

test.case("a sheet of annotations may have a column for each label", function()
  local header = "Paper ID;Source;Condition;Motivation;Method;Opportunity Pattern;Method Paradigm;Boilerplate Score\n"
  fs.write("a.csv", header .. "7;m;evidence_gap__blank;Why.;How.;Evidence gap;artifact_system;2\n7;human;;A.;B.;;;\n")
  local labelled, pending = table.unpack(judged("a.csv"))
  test.equal(labelled.labels, { opportunity_pattern = "evidence_gap", method_paradigm = "artifact_system" })
  test.equal({ labelled.key, labelled.diagnostics }, { "7|m|evidence_gap__blank", { boilerplate_score = 2 } })
  test.equal({ pending.is_pending, pending.idea }, { true, { motivation = "A.", method = "B." } })
end)

test.case("archetypes are the same in each format", function()
  local rows = { { key = "7|human|", archetype = "Swap a part." }, { key = "8|human|", archetype = "" } }
  local read = read_alike(rows, function(path)
    return without("row", archetypes.read(path))
  end)
  test.equal({ read[1].fields.archetype, read[2].is_pending }, { "Swap a part.", true })
end)

test.case("papers are the same in each format", function()
  local rows = { { title = "Gauges", year = 2020, sources = { { title = "Rain", abstract = "It falls." } } } }
  local read = read_alike(rows, function(path)
    return ingest.rows(path)().record
  end)
  test.equal(read, rows[1])
end)

test.case("training rows have the same problems in each format", function()
  local rows = jsonl.read("data/claims/training.jsonl")
  rows[2].metadata.doc_ids = {}
  local read = read_alike(rows, function(path)
    return without("line", without("file", validation.of_file(path, {}).problems))
  end)
  test.equal(read[1].kind, "citation")
end)

test.case("an evaluation's numbers and booleans are the same in each format", function()
  local row = { claim_id = "a", completion = "So.", chirality = { score = 0.5 }, beta1 = 1, truncated = false }
  test.equal(read_alike({ row }, sno_rows.read_evaluated), { { id = "a", row = row } })
  test.equal(inputs.completions("rows.csv")[1].truncated, false)
end)

test.case("a list's marks are no part of the claims on its lines", function()
  local kept = { "1.5 million people left.", "-5 degrees is cold.", "2020. That was a year.", "*Ulva* is an alga." }
  local marked = "1. Tea is hot.\n12)\tTea is hot.\n(3) Tea is hot.\n- Tea is hot.\n  • Tea is hot.\n"
  fs.write("claims.txt", table.concat(kept, "\n") .. "\n" .. marked .. "- -5 degrees is cold.\n")
  local claims = inputs.claims("claims.txt")
  for position, claim in ipairs(claims) do
    test.equal(claim.text, kept[position] or position == #claims and kept[2] or "Tea is hot.")
  end
  fs.write("claims.csv", "claim\n1. FC Köln won.\n")
  test.equal({ #claims, inputs.claims("claims.csv")[1].text }, { 10, "1. FC Köln won." })
end)

for _, case in ipairs({
  { annotations.read, "paper_id,source\n7,m\n8,\n", "bad.csv:3: an annotation's row needs a paper_id and a source" },
  { archetypes.read, "key,archetype\n\n7,Swap it.\n", "bad.csv:3: a row needs an archetype, and a key" },
  { ingest.rows, 'title,sources\n"Gauges,[]\nRain,[]\n', "bad.csv:2: a quote is opened and not closed" },
  { validation.lines, "prompt,completion\nWhy,So,it is\n", "bad.csv:2: the row has more cells than the header" },
  { sno_rows.read_evaluated, "claim_id,validation\n7,good\n", "bad.csv:2: 'validation' must be a JSON object" },
}) do
  local read, content, message = table.unpack(case)
  test.case("a broken row is named: " .. message, function()
    fs.write("bad.csv", content)
    test.raises(message, read, "bad.csv")
  end)
end
