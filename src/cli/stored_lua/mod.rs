//! Work that evaluates the Lua of stored runs: diffs, series and merges. All of it runs in a subprocess with limits.

mod merge;
pub mod recompute;
pub mod subprocess;

use serde_json::json;

use self::subprocess::Job;
use crate::error::Error;

pub fn subprocess_main() -> u8 {
    subprocess::answer(|job, runs| match (job, &runs[..]) {
        (Job::Diff(tolerance), [a, b]) => recompute::diff_in_process([a, b], &tolerance).map(|diff| json!(diff)),
        (Job::Series(metric), [run]) => recompute::series_in_process(run, &metric).map(|series| json!(series)),
        (Job::Merge { output, may_overwrite }, [_, ..]) => {
            merge::join(runs, output.as_deref(), may_overwrite).map(|report| json!(report))
        }
        _ => Err(Error::usage("the job needs another number of runs")),
    })
}
