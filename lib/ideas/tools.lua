---The tools that a model can call during `ideas ideate`: `list_sources`, `get_abstract`, `read_span`, `search_sources`
---and `submit_idea`. They read only the works that a paper cites (its sources), and never the paper itself.
---
---The module is a function. It takes a function that gives the sources, and returns a list of `warrant.Tool`. Any
---change to your copy of this file, even to a comment, makes saved episodes out of date.

local substance = require("ideas.substance")
local text = require("warrant.text")

---The most characters that one call of `read_span` gives.
local LONGEST_SPAN = 6000
local MOST_HITS = 8
---How many characters are shown on each side of a search hit.
local CONTEXT = 120

local SOURCE_ID = { type = "string", description = "As list_sources gives it" }

---@param source ideas.Source
---@return string
local function readable(source)
  return source.full_text or source.abstract
end

---@param sources ideas.Source[]
---@param id string
---@return ideas.Source? source, string? complaint
local function find_source(sources, id)
  for _, source in ipairs(sources) do
    if source.source_id == text.trim(id) then
      return source
    end
  end
  return nil, ("there is no source '%s'; list_sources gives their ids"):format(text.span(id, 0, 200))
end

---Takes hits from the sources in turn, so that one long text does not supply them all.
---@param sources ideas.Source[]
---@param query string
---@return table
local function search(sources, query)
  local found, hits, total = {}, {}, 0
  for position, source in ipairs(sources) do
    found[position] =
      text.find(readable(source), query, { ignore_case = true, ignore_spacing = true, limit = MOST_HITS + 1 })
    total = total + #found[position]
  end
  for round = 1, MOST_HITS do
    for position, source in ipairs(sources) do
      local span = #hits < MOST_HITS and found[position][round]
      if span then
        local first = math.max(span.start - CONTEXT, 0)
        local context =
          text.span(readable(source), first, span.start - first + math.min(span.length, CONTEXT) + CONTEXT)
        table.insert(hits, { source_id = source.source_id, start = span.start, context = context })
      end
    end
  end
  return { hits = hits, has_more = total > #hits }
end

---@param sources fun(): ideas.Source[]
---@return warrant.Tool[]
return function(sources)
  return {
    {
      name = "list_sources",
      description = "Lists the papers with their ids, and how many characters of each can be read.",
      run = function()
        local list = {}
        for position, source in ipairs(sources()) do
          list[position] = {
            source_id = source.source_id,
            title = source.title,
            year = source.year,
            has_abstract = source.abstract ~= "",
            has_full_text = source.full_text ~= nil,
            total_chars = text.length(readable(source)),
          }
        end
        return list
      end,
    },
    {
      name = "get_abstract",
      description = "Gives one paper's abstract.",
      parameters = { type = "object", required = { "source_id" }, properties = { source_id = SOURCE_ID } },
      run = function(args)
        local source, complaint = find_source(sources(), args.source_id)
        local note = source
          and source.abstract == ""
          and (source.full_text and "It has no abstract; read_span gives its text." or "Only its title is known.")
        return source and {
          source_id = source.source_id,
          title = source.title,
          abstract = source.abstract,
          note = note or nil,
        },
          complaint
      end,
    },
    {
      name = "read_span",
      description = ("Gives up to %d characters of a paper's full text, or else of its abstract."):format(LONGEST_SPAN),
      parameters = {
        type = "object",
        required = { "source_id", "start", "length" },
        properties = {
          source_id = SOURCE_ID,
          start = { type = "integer", minimum = 0, description = "The first character, counted from 0" },
          length = { type = "integer", minimum = 1 },
        },
      },
      run = function(args)
        local source, complaint = find_source(sources(), args.source_id)
        if not source then
          return nil, complaint
        end
        local total = text.length(readable(source))
        local start = math.floor(math.min(args.start, total))
        local span = text.span(readable(source), start, math.floor(math.min(args.length, LONGEST_SPAN)))
        return {
          source_id = source.source_id,
          start = start,
          length = text.length(span),
          total_chars = total,
          text = span,
        }
      end,
    },
    {
      name = "search_sources",
      description = "Finds a word or an exact phrase, whatever its case. "
        .. ("Gives up to %d hits, each with a start that read_span takes."):format(MOST_HITS),
      parameters = {
        type = "object",
        required = { "query" },
        properties = {
          query = { type = "string" },
          source_id = { type = { "string", "null" }, description = "Searches only this paper" },
        },
      },
      run = function(args)
        if text.trim(args.query) == "" then
          return nil, "the query is empty"
        elseif type(args.source_id) ~= "string" or args.source_id == "" then
          return search(sources(), args.query)
        end
        local source, complaint = find_source(sources(), args.source_id)
        return source and search({ source }, args.query), complaint
      end,
    },
    {
      name = "submit_idea",
      description = ("Submits your final idea, which ends the task. Each part needs %d characters or more."):format(
        substance.fewest_characters
      ),
      parameters = substance.schema,
      run = function(args, episode)
        local complaint = substance.complaint(args)
        if complaint then
          return nil, ("not accepted, since %s. Submit your real, whole idea."):format(complaint)
        end
        episode.finish({ motivation = text.trim(args.motivation), method = text.trim(args.method) })
        return "Accepted."
      end,
    },
  }
end
