//! `warrant cache stats`, `prune` and `retire`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::num::NonZeroUsize;

use clap::{Arg, ArgMatches, Command};
use indicatif::HumanBytes;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use crate::cache::{Cache, Stored};
use crate::cli::args::{option, switch, text};
use crate::cli::output::report::Report;
use crate::digest::Hash;
use crate::error::{Error, Result};
use crate::models::{Models, Preference};
use crate::providers::{Options, Provider, Providers, Terms};
use crate::runs::manifest::Status;
use crate::runs::stored::{self, StoredRun};
use crate::terminal::counted;
use crate::text::columns;

pub fn command() -> Command {
    let parse_days =
        |text: &str| text.parse::<f64>().ok().filter(|days| *days >= 0.0).ok_or("expected a number of days");
    Command::new("cache").about("Show or prune the cache of model calls").subcommands([
        Command::new("stats").about("Count the cached calls of each model"),
        Command::new("prune").about("Remove the calls that no stored run used, but for paid replies").args([
            switch("all", "Also those that stored runs used"),
            switch("paid", "Also replies from a server, which may have cost money"),
            option("older-than", "DAYS", "Only calls older than this").value_parser(parse_days),
            switch("dry-run", "Only say what would go"),
        ]),
        Command::new("retire").about("Keep, but stop using, the replies that a server gave as one model").args([
            Arg::new("spec")
                .value_name("SPEC")
                .required(true)
                .help("With its base URL, such as openai:m@http://localhost:8080/v1"),
            Arg::new("name").value_name("NAME").required(true).help("The model that the replies name"),
            switch("undo", "Use them again"),
        ]),
    ])
}

pub fn run(matches: &ArgMatches) -> Result<Report> {
    let (cache, runs) = (Cache::existing(), stored::list(None));
    let report = match matches.subcommand() {
        Some(("prune", matches)) => prune(&cache, &runs, matches),
        Some(("retire", matches)) => return retire(matches),
        _ => stats(&cache, &runs),
    };
    cache.settle();
    report
}

fn retire(matches: &ArgMatches) -> Result<Report> {
    let [spec, name] = ["spec", "name"].map(|argument| text(matches, argument).unwrap_or_default());
    let (cache, is_retired) = (Cache::new(Cache::workspace_path(), &[]), !matches.get_flag("undo"));
    let providers =
        Providers::new(Models::new(Cache::off(), NonZeroUsize::MIN, Preference::default()).into(), Terms::default())?;
    let address = Provider::open(providers.into(), spec.parse()?, Options::default())?.address();
    if !cache.set_retired(&address, name, is_retired)? && !is_retired {
        return Err(Error::item(format!("{name} is not retired at {address}")));
    }
    let count = cache.count_replies_of(&address, name)?;
    cache.settle();
    let outcome = if is_retired { "is retired, and its replies are kept" } else { "is in use again" };
    let text = format!("{name} at {address} {outcome}: {} in the cache", counted(count as usize, "call"));
    Ok(Report::new(text, json!({ "spec": address, "name": name, "retired": is_retired, "calls": count })))
}

/// What stored runs have used, or may have.
struct Use {
    keys: HashSet<Hash>,
    /// A run lists its calls only at its end. This is when the first one began that is running, or that was killed
    /// and has not been run again.
    open_since: Option<i64>,
}

impl Use {
    fn of(runs: &[StoredRun]) -> Self {
        let mut later = HashSet::new();
        let is_open = |run: &&StoredRun| {
            let started = run.provenance();
            let is_last =
                later.insert(json!([started.script, started.flags, started.limit, started.shard]).to_string());
            run.has_status(Status::Running) || run.has_status(Status::Killed) && is_last
        };
        let open_since = runs.iter().filter(is_open).filter_map(StoredRun::started).map(Timestamp::as_second).min();
        // From the folders, so that a broken manifest does not cost its run the calls.
        Self { keys: stored::folders().iter().flat_map(|folder| stored::cache_keys(folder)).collect(), open_since }
    }

    fn covers(&self, call: &Stored) -> bool {
        self.keys.contains(&call.key) || self.open_since.is_some_and(|since| call.created >= since)
    }
}

#[derive(Default, Serialize)]
struct Tally {
    calls: usize,
    paid: usize,
    unused: usize,
    bytes: u64,
}

fn file_bytes() -> u64 {
    let path = Cache::workspace_path();
    [path.with_extension("sqlite-wal"), path]
        .iter()
        .filter_map(|path| path.metadata().ok())
        .map(|file| file.len())
        .sum()
}

fn stats(cache: &Cache, runs: &[StoredRun]) -> Result<Report> {
    let entries = runs.iter().flat_map(|run| run.provenance().models.iter());
    let names: HashMap<String, String> = entries.map(|entry| (entry.digest(), entry.name.to_string())).collect();
    let (used, mut tallies, mut total) = (Use::of(runs), BTreeMap::<&str, Tally>::new(), Tally::default());
    cache.each_call(|call| {
        let unnamed = if call.model.is_empty() { "(failed calls)" } else { "(models of no stored run)" };
        for tally in [tallies.entry(names.get(&call.model).map_or(unnamed, String::as_str)).or_default(), &mut total] {
            tally.calls += 1;
            tally.paid += usize::from(call.is_billed);
            tally.unused += usize::from(!used.covers(&call));
            tally.bytes += call.bytes;
        }
    })?;
    cache.settle();
    let line = |(name, tally): (&&str, &Tally)| {
        [
            name.to_string(),
            tally.calls.to_string(),
            tally.paid.to_string(),
            tally.unused.to_string(),
            HumanBytes(tally.bytes).to_string(),
        ]
    };
    let header = (total.calls > 0).then(|| ["model", "calls", "paid", "unused", "size"].map(String::from));
    let (path, bytes) = (Cache::workspace_path(), file_bytes());
    let table = columns(header.into_iter().chain(tallies.iter().map(line)));
    let text = format!("{table}{} in {}, {}", counted(total.calls, "call"), path.display(), HumanBytes(bytes));
    Ok(Report::new(
        text,
        json!({ "path": path, "bytes": bytes, "calls": total.calls, "paid": total.paid, "unused": total.unused, "models": tallies }),
    ))
}

fn prune(cache: &Cache, runs: &[StoredRun], matches: &ArgMatches) -> Result<Report> {
    let [takes_used, takes_paid, is_dry] = ["all", "paid", "dry-run"].map(|name| matches.get_flag(name));
    // Shards read the file with no lock.
    if let Some(shard) =
        runs.iter().find(|run| !is_dry && run.has_status(Status::Running) && !run.provenance().shard.is_null())
    {
        return Err(Error::item(format!(
            "the shard {} is reading the cache; prune it once that has ended",
            shard.id()
        )));
    }
    let newest = matches.get_one::<f64>("older-than").map(|days| Timestamp::now().as_second() as f64 - days * 86_400.0);
    let (used, mut doomed, [mut young, mut in_use, mut paid]) = (Use::of(runs), Vec::new(), [0; 3]);
    cache.each_call(|call| match () {
        () if call.is_billed && !takes_paid => paid += 1,
        () if used.covers(&call) && !takes_used => in_use += 1,
        () if newest.is_some_and(|newest| call.created as f64 > newest) => young += 1,
        () => doomed.push(call.key),
    })?;
    let before = file_bytes();
    if !is_dry && !doomed.is_empty() {
        cache.remove(&doomed)?;
    }
    let freed = before.saturating_sub(file_bytes());
    let calls = counted(doomed.len(), "call");
    let done = if is_dry {
        format!("would remove {calls}")
    } else {
        format!("removed {calls}, which freed {}", HumanBytes(freed))
    };
    let kept = [
        (in_use, "that stored runs used; --all takes them too"),
        (paid, "that may have been paid for; --paid takes them too"),
        (young, "too new for --older-than"),
    ];
    let kept = kept
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, why)| format!("\nkept {} {why}", counted(count, "call")));
    let summary = json!({ "removed": doomed.len(), "dry_run": is_dry, "freed_bytes": freed, "kept": { "used": in_use, "paid": paid, "new": young } });
    Ok(Report::new(std::iter::once(done).chain(kept).collect::<String>(), summary))
}
