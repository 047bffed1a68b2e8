local blinding, steering = require("ideas.blinding"), require("ideas.steering")
local families, leaks, pdfs = require("ideas.families"), require("ideas.leaks"), require("ideas.corpus.ingest.pdfs")
local openalex, substance, titles =
  require("ideas.corpus.ingest.openalex"), require("ideas.substance"), require("ideas.titles")
local phrases = require("ideas.phrases")
local test, text, tools = require("warrant.test"), require("warrant.text"), require("ideas.tools")

local REAL = "Sensors that sample at a fixed rate either miss the peak of a flood or drain their batteries "
  .. "within weeks, and crews spend most of their budget on visits to change them."
local OTHER = "Let each one listen for rain from upstream, raise its rate only while water is on the way, learn those "
  .. "delays from past storms, and compare the peaks caught over a whole year."

test.case("padding does not get a placeholder accepted", function()
  for _, placeholder in ipairs({
    "Test motivation.",
    "Short." .. (" "):rep(200),
    ("x"):rep(200),
    ("Test motivation. "):rep(20),
    ("We need more words here so that this one is long enough to get by. "):rep(4),
    "This is a placeholder motivation. " .. REAL,
    "TODO: " .. REAL,
    "[Placeholder] " .. REAL,
    "Test motivation. " .. REAL,
    "Sample method 2 - " .. REAL,
    "Testing the submit tool to see whether it takes this. " .. REAL,
    "Test motivation that is long enough to pass. " .. REAL,
    "Lorem ipsum dolor sit amet. " .. REAL,
    OTHER,
  }) do
    assert(substance.complaint({ motivation = placeholder, method = OTHER }), placeholder)
  end
  assert(substance.complaint({ motivation = "Test motivation.", method = OTHER }):find('has 16 .*"Test motivation."'))
  for _, start in ipairs({
    "",
    "Test-time adaptation fails. ",
    "Test whether it holds. ",
    "Testing methods lag. ",
    "Testing method robustness under drift is hard. ",
    "Sample motivation letters from applicants are scarce. ",
    "TODO comments in code go stale. ",
  }) do
    test.equal(substance.complaint({ motivation = start .. REAL, method = OTHER }), nil)
  end
end)

test.case("titles match across accents and punctuation, and by a prefix of 25 characters", function()
  local function match(a, b)
    return titles.match(titles.read(a), titles.read(b))
  end
  assert(
    match("Gödel's proof", "GODELS_PROOF") and match("Обучение сетей", "обучение-сетей")
  )
  assert(match("A theory of the learnable: part two", "A theory of the learnable"))
  assert(not match("A theory of the learnabl", "A theory of the learnable") and not match("Сети", "Коты"))
  test.equal(titles.slug("../Über Alles?", 1999), "uber-alles-1999")
end)

test.case("character codes are read, and ordinary text is left alone", function()
  test.equal(pdfs.decoded("/C77/C101/C110/C117 /C97\n/C233/C9999999"), "Menu a\né ")
  local prose = ("The ratio C11/C12 is as given. "):rep(3)
  test.equal(pdfs.decoded(prose .. "/C77/C101/C110/C117"), prose .. "Menu")
  for _ = 1, 500 do
    local parts = {}
    for position = 1, 12 do
      parts[position] = ({ "/C", "/C" .. math.random(0, 400), "é", "/", "7" })[math.random(5)]
    end
    assert(utf8.len(pdfs.decoded(table.concat(parts))))
  end
end)

test.case("a DOI has one spelling", function()
  for _, spelling in ipairs({ "10.1/Ab", " https://doi.org/10.1/AB ", "doi: 10.1/ab" }) do
    test.equal(openalex.doi(spelling), "10.1/ab")
  end
  test.equal(openalex.doi("n/a"), nil)
end)

test.case("OpenAlex's key goes only to it and to loopback", function()
  for url, may in pairs({
    ["https://api.openalex.org/works"] = true,
    ["http://127.0.0.1:8080/works"] = true,
    ["http://localhost/works"] = true,
    ["http://api.openalex.org/works"] = false,
    ["https://mirror.example/works"] = false,
    ["https://api.openalex.org.example/works"] = false,
    ["http://127.0.0.1:1@mirror.example/works"] = false,
  }) do
    test.equal({ url, openalex.may_get_key(url) }, { url, may })
  end
end)

test.case("the paper, its text and its name are taken out of its sources", function()
  local paper = {
    paper_id = "hidden-id-2020",
    title = "Rain-triggered sampling for rivers",
    abstract = REAL,
    sources = {
      { source_id = "a", title = "RAIN TRIGGERED SAMPLING FOR RIVERS (report)", abstract = OTHER },
      { source_id = "b", title = "A preprint", abstract = OTHER, full_text = "Draft. " .. REAL:gsub("weeks", "days") },
      { source_id = "c", title = "A citer", abstract = "See é rain-triggered\nsampling for Rivers, 2020." },
      { source_id = "d", title = "A survey", abstract = "", full_text = REAL .. OTHER .. " And then some more words." },
      { source_id = "e", title = "A scan", abstract = "“Raín–Trig-\ngered: samplingfor rivers” hidden_id_2020" },
    },
  }
  leaks.remove(paper, leaks.find(paper))
  test.equal(paper.sources, {
    { source_id = "c", title = "A citer", abstract = "See é [...], 2020." },
    { source_id = "d", title = "A survey", abstract = "" },
    { source_id = "e", title = "A scan", abstract = "“[...]” [...]" },
  })
end)

test.case("a phrase is masked wherever it stands, among any characters", function()
  local marks = { " ", "-\n", "—", "\u{301}", "\u{ad}", "", "’" }
  local others = { "ﬁ", "İ", "½", "漢", "ß", "x ", "㎒", "𝐀", "\u{301}", "!" }
  local key = "thequickbrownfoxjumpsoverthedog"
  for _ = 1, 300 do
    local around = others[math.random(#others)] .. others[math.random(#others)]
    local broken = key:sub(1, -2):gsub(".", function(letter)
      return letter .. marks[math.random(#marks)]
    end) .. "G"
    local masked = phrases.masked(around .. broken .. around .. broken, { key })
    test.equal(masked, (around .. phrases.mask):rep(2))
  end
end)

test.case("a search's offsets are those that read_span takes", function()
  local long = ("Ünï İ 漢 "):rep(1000) .. "the Needle\nhere " .. ("needle here "):rep(20)
  local sources =
    { { source_id = "a", abstract = "", full_text = long }, { source_id = "b", abstract = "A NEEDLE HERE" } }
  local by_name = {}
  for _, tool in
    ipairs(tools(function()
      return sources
    end))
  do
    by_name[tool.name] = tool.run
  end
  local found = by_name.search_sources({ query = "needle here" })
  test.equal({ #found.hits, found.has_more, found.hits[2].source_id }, { 8, true, "b" })
  test.equal(by_name.read_span({ source_id = "a", start = found.hits[1].start, length = 6 }).text, "Needle")
  local span = by_name.read_span({ source_id = "a", start = 0, length = 1e9 })
  test.equal({ text.length(span.text), span.total_chars }, { 6000, text.length(long) })
  test.equal(by_name.read_span({ source_id = "b", start = 99, length = 5 }).text, "")
  test.equal(#by_name.search_sources({ query = ".*", source_id = "b" }).hits, 0)
  assert(select(2, by_name.get_abstract({ source_id = "z" })):find("no source 'z'"))
end)

test.case("an archetype's verb is found past adverbs, endings and spelling", function()
  for archetype, family in pairs({
    ["Systematically compare two."] = "measure",
    ["**Formalises** it"] = "formalize",
    ["Unifies, then splits"] = "unify",
    ["Apply it elsewhere"] = "transfer",
    ["Re-frame it"] = "reframe",
    ["Juggle"] = "other",
    [""] = "other",
  }) do
    test.equal((families.of(archetype)), family)
  end
end)

test.case("no spelling of a label reaches the judge, whoever wrote the idea", function()
  for written, shown in pairs({
    ["This is a scope mismatch: é"] = "This is a [...]: é",
    ["a Formal-Derivation, evidence_gap"] = "a [...], [...]",
    ["the failure/risk gap—and failure and risk gaps"] = "the [...]—and [...]",
    ["“scope\u{2011}mismatches” by robustification"] = "“[...]” by [...]",
    ["a telescope mismatch, an informal derivation"] = "a telescope mismatch, an informal derivation",
  }) do
    local idea = { motivation = written, method = written }
    test.equal(blinding.of({ paper_id = "p", source = "human", idea = idea }), { motivation = shown, method = shown })
  end
  local idea = { motivation = "As GPT 9, a lucky accident.", method = "Theorem 1" }
  local collected = { paper_id = "p", source = "gpt-9", condition = { pattern = "lucky_accident" }, idea = idea }
  test.equal(blinding.of(collected).motivation, "As [...], a [...].")
  local steered = text.fold(steering.text({ pattern = "scope_mismatch", paradigm = "formal_derivation" }))
  assert(not steered:find("scope mismatch") and not steered:find("formal derivation"), steered)
end)

test.case("the sample's ids are those of its papers", function()
  local paths, ids = require("ideas.study.paths"), {}
  for record in require("warrant.jsonl").rows(paths.sample_papers) do
    table.insert(ids, record.paper_id)
  end
  test.equal(ids, paths.sample_ids)
end)
