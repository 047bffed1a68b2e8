---@meta warrant.metrics

---Metrics over rows, and measures on distributions and vectors. What cannot be measured is nil.
---
---A metric takes its values from each row by a field name (`"a.b"` reaches into tables) or a function
---of the row. True counts as 1 and false as 0.
---
---A row that failed, or gives nil or null, is lost. A share (a mean of booleans, precision, recall, F1) counts it as
---the worse outcome, and its interval reaches to the best case. Any other metric is over the rows that have a value.
local metrics = {}

---@class warrant.MetricOptions
---@field better? "higher"|"lower"|"neither" Default "higher". With "neither" a share has no worse outcome.
---@field where? string|fun(row: any): any Only the rows for which this is neither false, 0, nil nor null. A failed row
---belongs unless the fields of the experiment's `identify` show that it does not.

---@class warrant.RatioOptions: warrant.MetricOptions
---@field if_lost? fun(row: any): { worst: number[], best: number[] }? The numerator and denominator that a lost row
---could have had. With this, the ratio treats lost rows as a share does.

---The mean of a number, or the share of a boolean.
---@param value string|fun(row: any): any
---@param options? warrant.MetricOptions
---@return warrant.Metric
function metrics.mean(value, options) end

---One sum over another, as for a micro-average.
---@param numerator string|fun(row: any): any
---@param denominator string|fun(row: any): any
---@param options? warrant.RatioOptions
---@return warrant.Metric
function metrics.ratio(numerator, denominator, options) end

---Of the rows where `said` is true, the share where `gold` is.
---@param said string|fun(row: any): any
---@param gold string|fun(row: any): any
---@param options? warrant.MetricOptions
---@return warrant.Metric
function metrics.precision(said, gold, options) end

---Of the rows where `gold` is true, the share where `said` is.
---@param said string|fun(row: any): any
---@param gold string|fun(row: any): any
---@param options? warrant.MetricOptions
---@return warrant.Metric
function metrics.recall(said, gold, options) end

---The harmonic mean of precision and recall.
---@param said string|fun(row: any): any
---@param gold string|fun(row: any): any
---@param options? warrant.MetricOptions
---@return warrant.Metric
function metrics.f1(said, gold, options) end

---The area under the ROC curve, with ties as half. It needs rows of both classes.
---@param score string|fun(row: any): any
---@param gold string|fun(row: any): any
---@param options? warrant.MetricOptions
---@return warrant.Metric
function metrics.auc(score, gold, options) end

---Any function of rows. It is called again on each resample. An experiment also takes the bare function,
---and gives it the rows that did not fail, or with `count_failed` all.
---@param statistic fun(rows: any[]): number?
---@param options? warrant.MetricOptions
---@return warrant.Metric
function metrics.custom(statistic, options) end

---@class warrant.Resampling
---@field group? string Resample the groups of rows that agree in this field, not single rows.
---@field resamples? integer Default 2000.
---@field seed? integer By default the run's.

---@class warrant.Estimate
---@field value? number
---@field n integer The rows that counted.
---@field lost? integer The rows that failed or gave nil.
---@field as_worse? integer How many of those are in `n`, as the worse outcome.
---@field nil_rows? integer How many of these gave nil.
---@field low? number With `high`, the 95% interval.
---@field high? number
---@field method? "bootstrap"|"wilson"
---@field better? "higher"|"lower"|"neither"

---@class warrant.Metric
local Metric = {}

---Measures rows outside an experiment. One with an `error` is lost if it lacks a field that the metric reads.
---@param rows any[]
---@param options? warrant.Resampling
---@return warrant.Estimate
function Metric:over(rows, options) end

---A statistic of a list, by default the mean, with its interval.
---@param values any[]
---@param statistic? fun(values: any[]): number?
---@param options? warrant.Resampling
---@return warrant.Estimate
function metrics.bootstrap(values, statistic, options) end

---The total variation distance, ½Σ|p − q|.
---@param p table<any, number> From label to count or share. A missing label has 0.
---@param q table<any, number>
---@return number?
function metrics.tvd(p, q) end

---The Jensen-Shannon divergence in base 2, from 0 to 1.
---@param p table<any, number>
---@param q table<any, number>
---@return number?
function metrics.jsd(p, q) end

---Entropy over its maximum for this many labels, so include those with 0. It needs two labels.
---@param p table<any, number>
---@return number?
function metrics.normalized_entropy(p) end

---@class warrant.LabelFigures
---@field label string
---@field count integer
---@field reference_count integer
---@field share warrant.Estimate Of the sample.
---@field enrichment warrant.Estimate logit(p) of the sample less that of the reference, with p = (count + ½) / (n + 1).
---It has no value if either count is 0.

---@class warrant.Comparison
---@field tvd warrant.Estimate
---@field jsd warrant.Estimate
---@field entropy warrant.Estimate Of the sample, normalized.
---@field noise? { tvd: number, tvd_95: number, jsd: number, jsd_95: number } The mean and 95th percentile of the
---distance between two samples of these sizes, with each row drawn on its own from the reference.
---@field widening number Few groups make the intervals too narrow, so multiply their reach from the value by this.
---@field labels warrant.LabelFigures[] Those of `options.labels`, then any others that occur.

---A sample of labels against a reference. Intervals resample groups, on both sides at once, and need two in the sample.
---Those of the distances and the entropy are shifted so that the resamples' mean is the value. A distance's lower end
---also allows for the noise of labels on which the two sides do not clearly differ.
---@param sample { label: string, group?: string|integer }[]
---@param reference { label: string, group?: string|integer }[] With none, only entropy and shares are measured.
---@param options? { labels?: string[], resamples?: integer, seed?: integer }
---@return warrant.Comparison
function metrics.compare(sample, reference, options) end

---The cosine of two vectors, or nil if either is all zeros.
---@param a warrant.Vector|number[]
---@param b warrant.Vector|number[]
---@return number?
function metrics.cosine(a, b) end

---The mean of vectors.
---@param vectors (warrant.Vector|number[])[]
---@return warrant.Vector?
function metrics.centroid(vectors) end

---The population variance of each dimension.
---@param vectors (warrant.Vector|number[])[]
---@return warrant.Vector?
function metrics.variance(vectors) end

---The diagonal Fisher-Rao distance, √Σ (a − b)² / (variance + 1e-6).
---@param a warrant.Vector|number[]
---@param b warrant.Vector|number[]
---@param variance warrant.Vector|number[]
---@return number
function metrics.fisher_rao(a, b, variance) end

---With s the cosines of the proposal to its n sources. Every field is nil below two sources.
---@class warrant.Representation
---@field h? number The entropy of softmax(s / temperature), over log n.
---@field mean_similarity? number The mean of s.
---@field b? number The cosine to the centroid of the unit sources, plus h, less the gap between the two largest s.
---@field excess_gt_similarity? number The cosine to `truth`, less the mean of s.
---@field contamination_penalty? number That excess, or 0 if it is negative.

---How a proposal stands to its sources, and to the idea that people had.
---@param proposal warrant.Vector|number[]
---@param sources (warrant.Vector|number[])[]
---@param truth? warrant.Vector|number[]
---@param options? { temperature?: number } By default 0.1.
---@return warrant.Representation
function metrics.representation(proposal, sources, truth, options) end

return metrics
