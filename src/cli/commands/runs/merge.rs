//! `warrant runs merge`

use clap::ArgMatches;

use crate::cache::Cache;
use crate::cli::args::{text, texts};
use crate::cli::output::report::Report;
use crate::cli::output::summary;
use crate::cli::parent::ParentCommand;
use crate::cli::stored_lua::subprocess::{self, Job};
use crate::error::Result;
use crate::runs::merge::Shards;
use crate::runs::stored::{self, StoredRun};
use crate::system::interrupt;
use crate::terminal;

pub fn run(parent: &ParentCommand, matches: &ArgMatches) -> Result<Report> {
    interrupt::catch_ctrl_c()?;
    interrupt::catch_termination()?;
    let all = stored::list(None);
    let find = |id: &String| stored::find_among(&all, id).cloned();
    let shards = match text(matches, "job") {
        Some(job) => Shards::of_job(&all, job)?,
        None => Shards::check(texts(matches, "ids").iter().map(find).collect::<Result<_>>()?)?,
    };
    // Each shard that is requeued late sends the merge again.
    let is_their_merge = |run: &&StoredRun| *run.provenance().merged_from == shards.ids() && run.is_complete();
    if let Some(merged) = all.iter().find(is_their_merge).filter(|_| matches.contains_id("job")) {
        terminal::note("the job has been merged already");
        let mut report = Report::default();
        summary::add_run(&mut report, &merged.manifest);
        return Ok(report);
    }
    Cache::settle_workspace()?;

    let may_overwrite = matches.get_flag("overwrite") || parent.may_overwrite;
    let job = Job::Merge { output: matches.get_one("output").cloned(), may_overwrite };
    subprocess::run(job, &shards.0.iter().collect::<Vec<_>>())?.map_err(|why| why.within("cannot merge"))
}
