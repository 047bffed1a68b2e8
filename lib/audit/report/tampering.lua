-- Checks one cocoon against its store's ledger, and its transcripts against the digests that it records.

local fs = require("warrant.fs")
local json = require("warrant.json")
local sealed = require("warrant.sealed")
local text = require("warrant.text")

local tampering = {}

---@class audit.SealFinding
---@field kind string A kind of `warrant.SealProblem`, `transcript_edited` or `transcript_missing`.
---@field path string
---@field message string

---What `inspect` says of a problem with the cocoon or its ledger.
local MESSAGES = {
  edited = "this cocoon was edited after it was sealed",
  slipped_in = "this cocoon is not in the ledger, so it was slipped in or its entry is lost",
  no_ledger = "the ledger is missing or empty, so this cocoon cannot be checked",
  broken_ledger = "the ledger was edited, so this cocoon cannot be checked",
}

---@param folder string
---@param name string
---@return audit.SealFinding[]
function tampering.of_cocoon(folder, name)
  local findings, seen = json.array(), {}
  for _, problem in ipairs(sealed.open(folder):verify({ only = name }).problems) do
    if not seen[problem.kind] then
      local message = MESSAGES[problem.kind] or problem.message
      table.insert(findings, { kind = problem.kind, path = fs.join(folder, problem.path), message = message })
    end
    seen[problem.kind] = true
  end
  return findings
end

---@param path string
---@return string? digest Nil if there is no such file.
local function digest_of(path)
  if not fs.exists(path) or fs.is_dir(path) then
    return nil
  end
  -- A cocoon could name a pipe or a device, whose size is 0 and whose reading never ends.
  return fs.size(path) == 0 and text.digest("") or select(2, pcall(fs.digest, path))
end

---@param folder string
---@param v3 table
---@return audit.SealFinding[]
function tampering.of_transcripts(folder, v3)
  local place, digests, findings = v3.transcript_path, v3.transcript_digests, {}
  if type(place) ~= "string" or json.type(digests) ~= "object" then
    return findings
  end
  -- The store may be that of another workspace.
  local beside_store = fs.join(folder, "..", place)
  place = not fs.exists(place) and fs.exists(beside_store) and beside_store or place
  if not fs.exists(place) then
    return { { kind = "transcript_missing", path = place, message = "its transcripts are missing from " .. place } }
  end
  for name, digest in pairs(digests) do
    local path = fs.join(place, name)
    local found = digest_of(path)
    findings[#findings + 1] = found ~= digest
        and {
          kind = found and "transcript_edited" or "transcript_missing",
          path = path,
          message = ("the transcript %s %s"):format(path, found and "was edited" or "is missing"),
        }
      or nil
  end
  table.sort(findings, function(a, b)
    return a.path < b.path
  end)
  return findings
end

return tampering
