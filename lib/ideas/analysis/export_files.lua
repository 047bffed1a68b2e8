-- Chooses what `ideas export` writes, and never replaces a complete export with a partial one.

local annotations = require("ideas.annotate.annotations")
local exports = require("ideas.analysis.exports")
local fs = require("warrant.fs")
local inventory = require("ideas.annotate.inventory")
local jsonl = require("warrant.jsonl")
local keys = require("ideas.study.keys")
local run = require("warrant.run")
local task = require("warrant.task")

local export_files = {}

export_files.names = { "ideas.md", "ideas.csv", "trajectories.jsonl", "rewards.jsonl" }

---The last annotation of the current version of each idea.
---@param study ideas.Inventory
---@param ideas ideas.StudyIdea[]
---@param annotated ideas.Annotation[]
---@return table<string, ideas.Annotation>
function export_files.latest_labels(study, ideas, annotated)
  local by_key, judged = {}, {}
  for _, study_idea in ipairs(ideas) do
    by_key[study_idea.id] = study_idea.idea
  end
  for _, row in ipairs(annotated) do
    local is_of_idea = by_key[row.key] and annotations.matches(row, by_key[row.key])
    if row.labels and is_of_idea and not inventory.is_placeholder(study, row, annotations.matches) then
      judged[row.key] = row
    end
  end
  return judged
end

---Stops if an incomplete export would replace an earlier one.
---@param folder string
---@param is_complete boolean
function export_files.refuse_partial_overwrite(folder, is_complete)
  for _, name in ipairs(not is_complete and not run.may_overwrite() and export_files.names or {}) do
    if fs.exists(fs.join(folder, name)) then
      local form = "some files could not be read, so the export in %s stays as it was; --overwrite exports without them"
      run.stop(form:format(folder))
    end
  end
end

---@param saved ideas.Episodes
---@param with_failed boolean
---@return ideas.Episode[] chosen, integer no_idea Those that are left out, placeholders aside.
function export_files.choose_episodes(saved, with_failed)
  local chosen, no_idea = {}, 0
  for _, episode in ipairs(saved.all) do
    if episode == saved.by_key[keys.of(episode)] then
      local is_chosen = episode.idea or with_failed and episode.ending
      chosen[#chosen + 1] = is_chosen and episode or nil
      no_idea = no_idea + ((is_chosen or episode.placeholder) and 0 or 1)
    end
  end
  if no_idea > 0 then
    run.warn(("episodes with no idea, which are left out: %d"):format(no_idea))
  end
  return chosen, no_idea
end

---Streams the transcripts, one at a time.
---@param chosen ideas.Episode[]
---@param folder string
---@return ideas.Episode[] written, integer unreadable
function export_files.write_trajectories(chosen, folder)
  local written, position, incomplete, unreadable = {}, 0, 0, 0
  jsonl.write(fs.join(folder, "trajectories.jsonl"), function()
    while position < #chosen do
      position = position + 1
      local problem, trajectory = task.attempt(function()
        return exports.trajectory(chosen[position])
      end)
      if trajectory then
        table.insert(written, chosen[position])
        return trajectory
      elseif problem then
        run.warn("a trajectory is left out: " .. problem)
      end
      incomplete, unreadable = incomplete + (problem and 0 or 1), unreadable + (problem and 1 or 0)
    end
    export_files.refuse_partial_overwrite(folder, unreadable == 0)
  end)
  if incomplete > 0 then
    run.warn(
      ("trajectories left out, since their transcripts lack a message between two replies: %d"):format(incomplete)
    )
  end
  return written, unreadable
end

return export_files
