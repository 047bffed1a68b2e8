//! The options that every command takes.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Arg, ArgAction, Command, value_parser};

use super::{option, switch};
use crate::cache::shard::Shard;
use crate::error::Result;
use crate::models::{Device, Precision, Preference};
use crate::providers::Caps;

#[derive(Clone)]
pub struct SharedOptions {
    pub json: bool,
    pub quiet: bool,
    pub no_cache: bool,
    pub preference: Preference,
    pub threads: Option<NonZeroUsize>,
    pub seed: Option<u64>,
    pub config: Option<String>,
    pub caps: Caps,
    pub offline: bool,
    pub replay: Vec<PathBuf>,
    pub watch: bool,
    /// All these but `--watch`, as they were typed.
    pub as_typed: Vec<String>,
    /// An experiment's own option, which the cache must know of before the script is read.
    pub shard: Option<Shard>,
}

impl SharedOptions {
    pub fn arguments() -> impl Iterator<Item = Arg> {
        let arguments = [
            switch("json", "Print the result as one JSON object"),
            switch("quiet", "Hide progress, notes and the text for each item"),
            switch("watch", "Run again whenever a Lua file or an input changes, and show how the results changed"),
            switch("no-cache", "Do not read or write the cache of model calls"),
            option("device", "DEVICE", "Where local models run: auto, cpu or cuda[:N]")
                .value_parser(str::parse::<Device>),
            option("precision", "NAME", "Precision of local models: f32, int8 or f16 [default: f32, or f16 on a GPU]")
                .value_parser(str::parse::<Precision>),
            option("threads", "N", "Threads for local models [default: all cores]")
                .value_parser(value_parser!(u16).range(1..=1024)),
            option("seed", "N", "Seed for random numbers, intervals and samples [default: 0]")
                .value_parser(value_parser!(u64).range(..1 << 63)),
            option("config", "FILE", "Read defaults from this file in place of warrant.lua"),
            option("max-cost", "DOLLARS", "Limit what language models may cost, counting earlier attempts at this run")
                .value_parser(parse_dollars),
            option("max-tokens-total", "N", "Limit language models' input and output tokens in the same way")
                .value_parser(value_parser!(u64)),
            switch("offline", "Use only cached replies of language models, and stop if one is missing"),
            option(
                "replay",
                "PATH",
                "Also take replies from this transcript, or folder of transcripts; implies --offline",
            )
            .value_parser(value_parser!(PathBuf))
            .action(ArgAction::Append),
        ];
        arguments.into_iter().map(|argument| argument.help_heading("Options of every command"))
    }

    /// Parses these options and gives back the other arguments. They are needed before a script runs,
    /// and its own flags are known only afterwards.
    pub fn take_from(arguments: &[String]) -> Result<(Self, Vec<String>)> {
        let known: Vec<Arg> = Self::arguments().collect();
        let (mut ours, mut others) = (Vec::new(), Vec::new());
        let mut remaining = arguments.iter().cloned();
        while let Some(word) = remaining.next() {
            let name = word.strip_prefix("--").and_then(|option| option.split('=').next());
            let option = known.iter().find(|option| option.get_long() == name);
            let following = match option {
                Some(option) => usize::from(option.get_action().takes_values() && !word.contains('=')),
                None if word == "--" => usize::MAX,
                None => usize::from(word == "-e"),
            };
            let list = if option.is_some() { &mut ours } else { &mut others };
            list.extend(std::iter::once(word).chain(remaining.by_ref().take(following)));
        }
        let matches = super::parse(Command::new("warrant").args(known).args_override_self(true), &ours)?;
        let options = Self {
            json: matches.get_flag("json"),
            quiet: matches.get_flag("quiet"),
            no_cache: matches.get_flag("no-cache"),
            preference: Preference {
                device: matches.get_one("device").copied(),
                precision: matches.get_one("precision").copied(),
            },
            threads: matches.get_one::<u16>("threads").and_then(|threads| NonZeroUsize::new(usize::from(*threads))),
            seed: matches.get_one("seed").copied(),
            config: matches.get_one("config").cloned(),
            caps: Caps {
                tokens: matches.get_one("max-tokens-total").copied(),
                cost: matches.get_one("max-cost").copied(),
            },
            offline: matches.get_flag("offline"),
            replay: matches.get_many("replay").into_iter().flatten().cloned().collect(),
            watch: matches.get_flag("watch"),
            as_typed: ours.into_iter().filter(|word| word != "--watch").collect(),
            shard: None,
        };
        Ok((options, others))
    }
}

fn parse_dollars(text: &str) -> Result<f64, &'static str> {
    let dollars = text.trim_start_matches('$').parse::<f64>().ok();
    dollars.filter(|dollars| dollars.is_finite() && *dollars >= 0.0).ok_or("expected a number of dollars, such as 2.50")
}
