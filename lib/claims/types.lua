---@meta _

---The tables that the modules of the claims pipeline receive and return. These are types only, with nothing to require.
---
---An SNO (structured narrative object) is an argument that a model wrote: a hypothesis `c1`, claims that quote
---evidence, and relations between them. `validate.sno` parses one. NLI is natural language inference: an NLI model
---gives the probabilities that one text entails another, contradicts it, or is neutral.
---
---A file in `lib/claims/rules/` returns `function(row, sno, documents, tools)`. It gets a row of `claims eval`, its
---parsed SNO, the documents that the model was given and a `claims.Tools`. It returns a `claims.Issue`, nil if all is
---well, or `json.null` if what it reads was not measured.
---
---A file in `lib/claims/faults/` returns `function(sno, source)`. It gets a correct SNO and a `claims.FaultSource`,
---and returns the SNO with a fault put in, or its text, or nil if the fault does not apply.
---
---A file in `lib/claims/critics/` returns a `claims.Critic`.

---@alias claims.Rule fun(row: table, sno: warrant.Sno, documents: claims.Document[], tools: claims.Tools): any

---@alias claims.Fault fun(sno: warrant.Sno, source: claims.FaultSource): warrant.Sno|string|nil

---@class claims.Claim
---@field id? string|integer
---@field text string
---@field cited string[] The ids of the documents that it cites.
---@field gold? table<string, claims.Gold> People's labels, by document id. Nil for an unlabelled claim.
---@field label? claims.Label People's label for the claim as a whole.
---@field place string Its file and line.

---@class claims.Gold
---@field label "SUPPORT"|"CONTRADICT"
---@field rationales integer[][] Sets of sentence numbers, from 0. Each set is enough to justify the label.

---@class claims.Prediction
---@field label "SUPPORT"|"CONTRADICT"
---@field sentences integer[] Sentence numbers, from 0, with the most relevant first.

---@class claims.Document
---@field id string
---@field title string
---@field sentences string[]
---@field file? string Its path, if the document is a whole file and not a row.
---@field places? claims.PlacedSentence[] For a whole file, the page or line of each sentence.

---@class claims.Corpus
---@field path string
---@field documents claims.Document[] In the file's order.
---@field by_id table<string, claims.Document>

---What an antagonist rule found wrong with an SNO.
---@class claims.Issue
---@field issue_type string By default the rule's name in capitals.
---@field severity "LOW"|"MEDIUM"|"HIGH" By default MEDIUM. LOW is for remarks that need no action.
---@field details table|string A message, or a table with `message` and a list `quotes` of `{ source, text }`.
---If the table has `shown`, the command prints that in place of `message`.
---@field score? number Higher is worse. If the rule has a threshold, the issue counts only above it.
---@field rule? string The rule's name, which the antagonist fills in.

---What an antagonist rule may use. A model is loaded only if a call is not in the cache.
---@class claims.Tools
---@field nli warrant.Nli
---@field embedder warrant.Embedder
---@field corpus? claims.Corpus
---@field find? claims.Finder `find(query, count)` returns the corpus's best documents for a text.
---@field classic { chirality: number, high_chirality: number, entailment: number, evidence_overlap: number }

---What `claims.thresholds` returns.
---@class claims.Thresholds
---@field nli string The NLI model that they were fitted for.
---@field claims_sha256? string A digest of the claims that they were fitted on.
---@field rules table<string, number> Each rule's threshold, by the name of its file.

---What a fault may use to spoil the correct SNO of a supported claim.
---@class claims.FaultSource
---@field claim claims.Claim
---@field corpus claims.Corpus
---@field other_document fun(): claims.Document? The best match for the claim among the documents that it does not name.
---@field other_claim fun(): claims.Claim? A random claim that names none of this one's documents.

---A critic scores one quality of an SNO. The trust score is the weighted mean of the critics' scores.
---@class claims.Critic
---@field weight number
---@field judge fun(subject: claims.Subject): claims.Critique

---What a critic is given.
---@class claims.Subject
---@field sno warrant.Sno It always has a hypothesis.
---@field documents? claims.Document[] Those that it may cite. Nil if they are not available.
---@field nli warrant.Nli
---@field embedder warrant.Embedder
---@field with_titles? boolean The evidence is read after the titles of its documents.
---@field nearest_trusted? fun(hypothesis: string): claims.Neighbour? Finds the most similar trusted hypothesis.

---@class claims.Neighbour
---@field id string|integer
---@field text string
---@field distance number One minus the cosine similarity.

---What a critic returns.
---@class claims.Critique
---@field score? number From 0 to 1. Nil if it cannot be measured.
---@field vetoes? boolean If true, the SNO fails whatever its score.
---@field remarks string[] What lowered the score, in words that the model can act on.
---@field weight? number The critic's share of the trust score, which is filled in afterwards.

---@class claims.TrainingRow
---@field number integer Its position among the rows, from 1.
---@field place string Its file and line.
---@field prompt string
---@field completion string
---@field given string[] The ids of the documents that it may cite.
---@field task? string

---One SNO of a population, which is the set that `claims pairs` and `claims synthesize` work on.
---@class claims.Member
---@field id string|integer
---@field row table
---@field sno warrant.Sno
---@field text string Its hypothesis.
---@field cited string[] The ids of the documents that it cites.

---Two opposed SNOs for a model to reconcile.
---@class claims.SynthesisTask
---@field id string
---@field parents claims.Member[]
---@field shared claims.SharedEvidence[]
---@field documents claims.Document[] Those that either parent cites.
---@field ids string[] The ids of those documents.
---@field by_id table<string, claims.Document>
---@field pair table Its row of `claims pairs`.

---A document that two SNOs both cite.
---@class claims.SharedEvidence
---@field doc_id string
---@field passages string[] The sentences that both quote from it.

---One answer of the model that reconciles two SNOs, once it has been judged.
---@class claims.Attempt
---@field completion string
---@field hypothesis? string
---@field validation table
---@field trust? claims.Trust
---@field issues claims.Issue[] What the antagonist found.
---@field findings { source: string, message: string }[] The objections to it. With none it is accepted.
