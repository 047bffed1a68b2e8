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
            switch("json", "Print the summary as one JSON object"),
            switch("quiet", "Show no progress, notes or rows"),
            switch("watch", "Run again when a Lua file or an input changes, and say what moved"),
            switch("no-cache", "Neither read nor write cached model calls"),
            option("device", "DEVICE", "auto, cpu or cuda[:N]").value_parser(str::parse::<Device>),
            option("precision", "NAME", "Arithmetic of local models: f32, int8 or f16 [default: f32, on cuda f16]")
                .value_parser(str::parse::<Precision>),
            option("threads", "N", "Threads for local models [default: all cores]")
                .value_parser(value_parser!(u16).range(1..=1024)),
            option("seed", "N", "Seed of random numbers, intervals and samples [default: 0]")
                .value_parser(value_parser!(u64).range(..1 << 63)),
            option("config", "FILE", "A config to use in place of warrant.lua"),
            option("max-cost", "DOLLARS", "Stop before language models cost more, with earlier attempts at this run")
                .value_parser(parse_dollars),
            option("max-tokens-total", "N", "The same for their tokens, in and out").value_parser(value_parser!(u64)),
            switch("offline", "Take language models' replies only from the cache, and stop at the first miss"),
            option("replay", "PATH", "A transcript, or a folder of them, to take replies from too; implies --offline")
                .value_parser(value_parser!(PathBuf))
                .action(ArgAction::Append),
        ];
        arguments.into_iter().map(|argument| argument.help_heading("Options of every command"))
    }

    /// Parses these options and gives back the other words. They are needed before a script runs,
    /// and its own flags are known only afterwards.
    pub fn take_from(arguments: &[String]) -> Result<(Self, Vec<String>)> {
        let known: Vec<Arg> = Self::arguments().collect();
        let (mut ours, mut others) = (Vec::new(), Vec::new());
        let mut words = arguments.iter().cloned();
        while let Some(word) = words.next() {
            let name = word.strip_prefix("--").and_then(|option| option.split('=').next());
            let option = known.iter().find(|option| option.get_long() == name);
            let following = match option {
                Some(option) => usize::from(option.get_action().takes_values() && !word.contains('=')),
                None if word == "--" => usize::MAX,
                None => usize::from(word == "-e"),
            };
            let list = if option.is_some() { &mut ours } else { &mut others };
            list.extend(std::iter::once(word).chain(words.by_ref().take(following)));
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
