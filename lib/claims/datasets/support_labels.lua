-- Reads a label that says whether a claim is supported, in the words of the common data sets.

local json = require("warrant.json")
local row_fields = require("claims.datasets.row_fields")
local text = require("warrant.text")

local support_labels = {}

---`unsupported` leaves open whether the sources contradict the claim or say nothing of it.
---@alias claims.Label "supported"|"contradicted"|"not_enough_info"|"unsupported"

local SPELLINGS = {
  supported = "supported|support|supports|entailment|entailed|accurate|faithful|consistent|correct|true|yes|1|1 0",
  contradicted = "contradicted|contradict|contradicts|contradiction|refuted|refutes",
  not_enough_info = "not enough info|not enough information|nei|neutral|irrelevant",
  unsupported = "unsupported|not supported|partially supported|not accurate|inaccurate|unfaithful|hallucinated"
    .. "|hallucination|inconsistent|incorrect|not entailment|false|no|0|0 0",
}

local LABELS = {}
for label, all in pairs(SPELLINGS) do
  for spelling in all:gmatch("[^|]+") do
    LABELS[spelling] = label
  end
end

---@param value any
---@return claims.Label? # Nil if it is none of them.
function support_labels.named(value)
  local written = type(value) ~= "table" and tostring(value) or ""
  return not written:find("^%s*%-") and LABELS[text.fold(written)] or nil
end

---@param value any
---@param place string
---@return claims.Label?
function support_labels.read(value, place)
  local form = "the label %s is none of supported, unsupported, contradicted and not_enough_info"
  local label = support_labels.named(value)
  row_fields.expect(label or value == nil, place, form:format(json.encode(value == nil and json.null or value)))
  return label
end

return support_labels
