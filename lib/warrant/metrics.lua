---@meta warrant.metrics

---Metrics with confidence intervals, and measures of distributions and vectors. What cannot be measured is nil.
---
---A metric reads a value from each row. Give it a field name (`"a.b"` reaches into a table) or a function of the row.
---True counts as 1 and false as 0.
---
---A row is lost if it failed, or if its value is nil or null. A share (a mean of booleans, precision, recall or F1)
---counts a lost row as the worse outcome, and its interval extends to the best case. Any other metric uses only the
---rows that have a value.
local metrics = {}

---@class warrant.MetricOptions
---@field better? "higher"|"lower"|"neither" Which direction is better. Default "higher". With "neither", a share has no
---worse outcome to give a lost row.
---@field where? string|fun(row: any): any Use only the rows for which this is not false, 0, nil or null. A failed row
---is included, unless the fields from the experiment's `identify` show that it does not belong.

---@class warrant.RatioOptions: warrant.MetricOptions
---@field if_lost? fun(row: any): { worst: number[], best: number[] }? Returns the numerator and denominator that a lost
---row could have had at worst and at best. With this, the ratio treats lost rows as a share does.

---The mean of a number, or the share of rows in which a boolean is true.
---@param value string|fun(row: any): any
---@param options? warrant.MetricOptions
---@return warrant.Metric
function metrics.mean(value, options) end

---The sum of one value divided by the sum of another, as in a micro-average.
---@param numerator string|fun(row: any): any
---@param denominator string|fun(row: any): any
---@param options? warrant.RatioOptions
---@return warrant.Metric
function metrics.ratio(numerator, denominator, options) end

---Precision: among the rows where the prediction `said` is true, the share where the label `gold` is true.
---@param said string|fun(row: any): any
---@param gold string|fun(row: any): any
---@param options? warrant.MetricOptions
---@return warrant.Metric
function metrics.precision(said, gold, options) end

---Recall: among the rows where the label `gold` is true, the share where the prediction `said` is true.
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

---The area under the ROC curve, with a tie counted as half. It needs rows of both classes.
---@param score string|fun(row: any): any
---@param gold string|fun(row: any): any
---@param options? warrant.MetricOptions
---@return warrant.Metric
function metrics.auc(score, gold, options) end

---Makes a metric from any function of the rows. The function is called again on each bootstrap resample. An experiment
---also accepts the bare function. It passes the rows that did not fail, or all rows if it sets `count_failed`.
---@param statistic fun(rows: any[]): number?
---@param options? warrant.MetricOptions
---@return warrant.Metric
function metrics.custom(statistic, options) end

---How a bootstrap interval is computed.
---@class warrant.Resampling
---@field group? string Resample whole groups of rows that have the same value in this field, in place of single rows.
---@field resamples? integer Default 2000.
---@field seed? integer Defaults to the run's seed.

---A measured value with its 95% interval.
---@class warrant.Estimate
---@field value? number
---@field n integer The number of rows that were counted.
---@field lost? integer The number of rows that failed or gave nil.
---@field as_worse? integer How many of the lost rows are counted in `n`, as the worse outcome.
---@field nil_rows? integer How many of the `as_worse` rows gave nil.
---@field low? number The lower end of the interval.
---@field high? number The upper end of the interval.
---@field method? "bootstrap"|"wilson"
---@field better? "higher"|"lower"|"neither"

---@class warrant.Metric
local Metric = {}

---Measures a list of rows outside an experiment. A row with an `error` is lost if it lacks a field that the metric
---reads.
---@param rows any[]
---@param options? warrant.Resampling
---@return warrant.Estimate
function Metric:over(rows, options) end

---Computes a statistic of a list, by default the mean, with its bootstrap interval.
---@param values any[]
---@param statistic? fun(values: any[]): number?
---@param options? warrant.Resampling
---@return warrant.Estimate
function metrics.bootstrap(values, statistic, options) end

---The total variation distance between two distributions, ½Σ|p − q|.
---@param p table<any, number> Maps each label to a count or a share. A missing label counts as 0.
---@param q table<any, number>
---@return number?
function metrics.tvd(p, q) end

---The Jensen-Shannon divergence in base 2, from 0 to 1.
---@param p table<any, number>
---@param q table<any, number>
---@return number?
function metrics.jsd(p, q) end

---The entropy divided by its maximum for this number of labels, so include the labels that have a count of 0. It needs
---at least two labels.
---@param p table<any, number>
---@return number?
function metrics.normalized_entropy(p) end

---How often one label occurs in a sample and in its reference.
---@class warrant.LabelFigures
---@field label string
---@field count integer
---@field reference_count integer
---@field share warrant.Estimate The label's share of the sample.
---@field enrichment warrant.Estimate logit(p) in the sample minus logit(p) in the reference, with p = (count + ½) / (n
---+ 1). It has no value if either count is 0.

---@class warrant.Comparison
---@field tvd warrant.Estimate
---@field jsd warrant.Estimate
---@field entropy warrant.Estimate The normalized entropy of the sample.
---@field noise? { tvd: number, tvd_95: number, jsd: number, jsd_95: number } The distance to expect by chance: the mean
---and 95th percentile between two samples of these sizes, whose rows are drawn independently from the reference.
---@field widening number With few groups the intervals are too narrow. Multiply the distance from the value to each end
---by this factor.
---@field labels warrant.LabelFigures[] The labels in `options.labels`, then any others that occur.

---Compares the distribution of labels in a sample with that in a reference. The intervals resample groups, on both
---sides at once, and need at least two groups in the sample. The intervals of the distances and the entropy are shifted
---so that the mean of the resamples equals the value. The lower end for a distance also allows for noise in the labels
---on which the two sides do not clearly differ.
---@param sample { label: string, group?: string|integer }[]
---@param reference { label: string, group?: string|integer }[] If it is empty, only the entropy and the shares are
---measured.
---@param options? { labels?: string[], resamples?: integer, seed?: integer }
---@return warrant.Comparison
function metrics.compare(sample, reference, options) end

---The cosine similarity of two vectors, or nil if either is all zeros.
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

---How a proposed idea relates to its n sources. Below, s is the list of its cosine similarities to them. Every field is
---nil if there are fewer than two sources.
---@class warrant.Representation
---@field h? number The entropy of softmax(s / temperature), divided by log n.
---@field mean_similarity? number The mean of s.
---@field b? number The cosine to the centroid of the normalized sources, plus h, minus the gap between the two largest
---values of s.
---@field excess_gt_similarity? number The cosine to `truth`, minus the mean of s.
---@field contamination_penalty? number That excess, or 0 if it is negative.

---Measures how the embedding of a proposed idea relates to those of its sources, and to `truth`, the idea that the
---human authors had.
---@param proposal warrant.Vector|number[]
---@param sources (warrant.Vector|number[])[]
---@param truth? warrant.Vector|number[]
---@param options? { temperature?: number } The default temperature is 0.1.
---@return warrant.Representation
function metrics.representation(proposal, sources, truth, options) end

return metrics
