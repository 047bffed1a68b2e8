//! Which runs to compare when the user names fewer than two.

use crate::error::{Error, Result};
use crate::runs::stored::{self, StoredRun};

/// The given run and the one most like it. With none given, the newest run and the earlier one most like that.
pub fn pair_to_compare(given: Option<StoredRun>, stage: Option<&str>) -> Result<[StoredRun; 2]> {
    let mut runs = stored::list(stage);
    runs.retain(|run| run.is_baseline_candidate() && given.as_ref().is_none_or(|given| given.dir != run.dir));
    let Some((newest, older)) = runs.split_first() else {
        let of_stage = stage.map(|stage| format!(" of {stage}")).unwrap_or_default();
        return Err(Error::item(format!("there is no complete run{of_stage} to compare")));
    };
    if let Some(given) = given {
        let other = most_alike(&given, runs.iter()).unwrap_or(newest).clone();
        return Ok([given, other]);
    }
    match most_alike(newest, older.iter().filter(|run| run.stage() == newest.stage())) {
        Some(earlier) => Ok([earlier.clone(), newest.clone()]),
        None => Err(Error::item(format!(
            "{} has only one complete run; run it again, or choose another stage with --stage",
            newest.stage()
        ))),
    }
}

/// A run on other data, or a quick one with a limit, is a poor baseline. The first of equals wins.
fn most_alike<'a>(run: &StoredRun, others: impl Iterator<Item = &'a StoredRun>) -> Option<&'a StoredRun> {
    let paths = |run: &StoredRun| run.data_inputs().map(|input| input.path.to_string()).collect::<Vec<_>>();
    others.min_by_key(|other| {
        let has_same_data = other.has_same_data_as(run);
        let has_other_files = !has_same_data && paths(other) != paths(run);
        (!has_same_data, has_other_files, *other.provenance().limit != *run.provenance().limit)
    })
}
