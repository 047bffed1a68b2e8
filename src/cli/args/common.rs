//! The options that every command takes, and what they and the config add up to.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Arg, ArgAction, Command, value_parser};

use super::grammar::{option, switch};
use crate::api::run::Commands;
use crate::cache::shard::Shard;
use crate::cli::Report;
use crate::cli::parent::{Needs, Outer};
use crate::digest;
use crate::error::{Kind, Result};
use crate::host::config::Config;
use crate::host::{Host, Process};
use crate::models::{Device, Precision, Preference};
use crate::providers::{Caps, Providers, Terms};
use crate::runs::recorder::Invocation;
use crate::runs::slurm;

#[derive(Clone)]
pub struct Common {
    pub json: bool,
    pub quiet: bool,
    pub no_cache: bool,
    preference: Preference,
    threads: Option<NonZeroUsize>,
    seed: Option<u64>,
    config: Option<String>,
    caps: Caps,
    offline: bool,
    replay: Vec<PathBuf>,
    pub watch: bool,
    /// All these but `--watch`, as they were typed.
    pub words: Vec<String>,
    /// An experiment's own option, which the cache must know of before the script is read.
    pub shard: Option<Shard>,
    pub outer: Outer,
}

impl Common {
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
        let matches = crate::cli::parse(Command::new("warrant").args(known).args_override_self(true), &ours)?;
        let common = Self {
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
            words: ours.into_iter().filter(|word| word != "--watch").collect(),
            shard: None,
            outer: Outer::default(),
        };
        Ok((common, others))
    }
}

fn parse_dollars(text: &str) -> Result<f64, &'static str> {
    let dollars = text.trim_start_matches('$').parse::<f64>().ok();
    dollars.filter(|dollars| dollars.is_finite() && *dollars >= 0.0).ok_or("expected a number of dollars, such as 2.50")
}

/// The settings in force: the command line's, else the config's, else the defaults.
pub struct Session {
    pub common: Common,
    pub config: Config,
    pub threads: NonZeroUsize,
    pub preference: Preference,
    pub seed: u64,
    pub caps: Caps,
    process: Process,
}

impl Session {
    pub fn start(common: &Common) -> Result<Self> {
        let process = Process::bare(common.json)?;
        let config = Config::load(&process, common.config.as_deref())?;
        let cores = || std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        let threads = common.threads.or(config.threads).unwrap_or_else(cores);
        let preference = common.preference.or(Preference { device: config.device, precision: config.precision });
        if let Some(Device::Cuda(_)) = preference.device {
            preference.settle().map_err(|error| error.with_kind(Kind::Usage))?;
        }
        let needs = Needs {
            threads,
            preference,
            no_cache: common.no_cache,
            read_caches: config.read_caches.clone(),
            shard: common.shard,
        };
        let terms = Terms {
            caps: Caps {
                tokens: common.caps.tokens.or(config.max_tokens_total),
                cost: common.caps.cost.or(config.max_cost),
            },
            is_offline: common.offline || !common.replay.is_empty(),
            buys_nothing: common.outer.replaying.as_ref().is_some_and(|replaying| !replaying.may_buy),
            transcripts: common.replay.clone(),
            defaults: config.llm,
            prices: config.prices.clone(),
        };
        let caps = terms.caps;
        let providers = Providers::new(common.outer.models(needs), terms).map(|providers| {
            providers.replaying(common.outer.replaying.as_ref().map(|replaying| replaying.keys.clone()))
        });
        Ok(Self {
            common: common.clone(),
            process: process
                .with_providers(providers.map_err(|error| error.with_kind(Kind::Usage).within("--replay"))?),
            seed: common.seed.or(config.seed.map(u64::from)).unwrap_or(0),
            caps,
            config,
            threads,
            preference,
        })
    }

    pub fn host(&self, stage: &str, script: &str, arguments: Vec<String>) -> Result<Host> {
        // The shared options are left out, so that a run which is resumed with a higher cap is the same run.
        let mut own_words = Common::take_from(&arguments)?.1;
        let may_overwrite = super::words::take_switch(&mut own_words, "overwrite") || self.common.outer.may_overwrite;
        let tab = (!own_words.is_empty()).then(|| digest::of_json(serde_json::json!([own_words, self.seed])));
        let invocation = Invocation {
            stage: stage.into(),
            script: script.into(),
            arguments,
            seed: self.seed,
            job: std::env::var(slurm::JOB_VARIABLE).ok().filter(|_| self.common.shard.is_some()),
            replay_of: self.common.outer.replaying.as_ref().map(|replaying| replaying.of.clone()),
            ..Invocation::default()
        };
        let host = Host::new(&self.process, invocation, tab)?;
        host.context.outputs.may_overwrite.set(may_overwrite);
        self.config.sources.iter().for_each(|source| host.context.recorder().note_lua(source));
        let (shared, is_json) = (self.common.words.clone(), self.common.json);
        let outer = Outer { is_present: true, may_overwrite, ..self.common.outer.clone() };
        host.lua.set_app_data(Commands(Box::new(move |words| {
            crate::cli::nested([shared.clone(), words].concat(), outer.clone(), is_json)
        })));
        Ok(host)
    }

    /// Runs a command in it, and then ends it.
    pub fn serve(self, command: impl FnOnce(&Self) -> Result<Report>) -> Result<Report> {
        let outcome = command(&self);
        self.process.close(outcome.as_ref().map_or_else(Some, |report| report.error.as_ref()));
        outcome
    }
}
