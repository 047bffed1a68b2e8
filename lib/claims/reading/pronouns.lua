-- Puts the subject of an earlier sentence in the place of a pronoun that starts a later one. It goes by word lists,
-- and leaves the pronoun if it is unsure.

local lists = require("claims.lists")
local text = require("warrant.text")

local pronouns = {}

---@param all string
---@return table<string, true>
local function set_of(all)
  return lists.set(text.words(all))
end

local OWNERS = { His = "He", Her = "She", Its = "It", Their = "They" }
local PRONOUNS = set_of("He She It They His Her Its Their")
local ARTICLES = set_of("The A An This These Another One Some Many")
local VERBS = set_of("is are was were has have had does do did can will would may also won wrote made took said became")
---Words that have a capital only because they start the sentence.
local NO_NAMES = set_of([[
  There Here That Those I You We In On At If When While After Before For To With By From As But And Yes No What Each All
  Both Most Several Many Some One Not During Since Despite Although Once
]])
local JOINERS = set_of("of the and de van von for")
---As in "it is important to", where "it" stands for nothing.
local EMPTY_IT = { "^It%S* .-%f[%a]to%f[%A]", "^It%S* .-%f[%a]that%f[%A]", "^It%S* .-%f[%a]whether%f[%A]" }
local LONGEST_NAME, LONGEST_PHRASE = 6, 4

---@param word string
---@return boolean
local function is_verb(word)
  return VERBS[word] or word:find("^%l%l+ed$") ~= nil
end

---@class claims.SubjectOfSentence
---@field text string
---@field is_name boolean
---@field rest string What follows it.

---The name or the short noun phrase that a sentence starts with.
---@param sentence string
---@return claims.SubjectOfSentence?
function pronouns.subject(sentence)
  local taken = {}
  for word, after in sentence:gmatch("(%S+)()") do
    -- A word in -s is the verb, unless a verb follows it.
    local following = sentence:match("^ (%S+)", after) or ""
    local is_present = #taken > 1 and word:find("^%l+[^s]s$") and not is_verb(following)
    local first = taken[1] or word
    local is_name = not ARTICLES[first]
    if
      #taken > (is_name and LONGEST_NAME or LONGEST_PHRASE)
      or is_name and (NO_NAMES[first] or PRONOUNS[first] or not first:find("^%u"))
    then
      return nil
    elseif taken[1] and (is_verb(word) or is_present) then
      return (is_name or #taken > 1)
          and { text = table.concat(taken, " "), is_name = is_name, rest = sentence:sub(after - #word) }
        or nil
    elseif is_name and word:find("^%l") and not JOINERS[word] or word:find("['’]s$") then
      return nil
    elseif word:find(",$") then
      return taken[1]
        and {
          text = table.concat(taken, " ") .. " " .. word:sub(1, -2),
          is_name = is_name,
          rest = sentence:sub(after + 1),
        }
    end
    table.insert(taken, word)
  end
end

---@param sentence string
---@return boolean
function pronouns.starts(sentence)
  return PRONOUNS[sentence:match("^(%a+) ") or ""] == true
end

---Whether the rest of its sentence names something else that a pronoun may stand for. A place does not count.
---@param subject claims.SubjectOfSentence
---@param is_person boolean
---@return boolean
local function has_rival(subject, is_person)
  local rest = " " .. subject.rest:sub(1, 1000)
  for _, preposition in ipairs({ "in", "at", "near" }) do
    rest = rest:gsub(" " .. preposition .. " [%u%d].*", function(place)
      return (place:gsub("^ %a+", ""):match("^.-( %l%l%l+.*)") or "")
    end)
  end
  local has_object = rest:find(" an? ") or not is_person and rest:find(" the ")
  return (rest:find(" %u") or has_object and not rest:find("^ is ") and not rest:find("^ was an? ")) and true or false
end

---@param sentence string
---@param subject? claims.SubjectOfSentence
---@return string
function pronouns.resolve(sentence, subject)
  local word, rest = sentence:match("^(%a+)( .*)")
  if not (subject and PRONOUNS[word]) then
    return sentence
  end
  local pronoun, is_plural =
    OWNERS[word] or word, subject.text:find("^[^ ]*[^s']s$") or subject.text:find(" %l*[^su']s$")
  local is_empty = lists.find(EMPTY_IT, function(pattern)
    return sentence:sub(1, 40):find(pattern)
  end)
  local fits = ({ It = not is_plural and not is_empty, They = is_plural })[pronoun]
  if pronoun == "He" or pronoun == "She" then
    fits = subject.is_name and not is_plural
  end
  fits = fits and not has_rival(subject, pronoun == "He" or pronoun == "She")
  return fits and subject.text .. (OWNERS[word] and (is_plural and "'" or "'s") or "") .. rest or sentence
end

return pronouns
