//! `warrant serve`

use std::net::TcpListener;

use clap::{ArgAction, ArgMatches, Command, value_parser};
use serde_json::json;

use crate::cli::args::{option, text, texts};
use crate::cli::output::report::Report;
use crate::cli::parent::STACK_BYTES;
use crate::cli::stored_lua::recompute;
use crate::dashboard::{self, Hosts, Recompute};
use crate::error::{Error, OnFile, Result};
use crate::system::interrupt;
use crate::terminal;

pub fn command() -> Command {
    Command::new("serve").about("Browse this workspace's runs in a read-only web dashboard").args([
        option("port", "N", "The port to listen on; 0 picks any free port")
            .default_value("43117")
            .value_parser(value_parser!(u16)),
        option("host", "ADDRESS", "The address to listen on; 0.0.0.0 lets other machines connect")
            .default_value("127.0.0.1"),
        option("allow-host", "NAME", "An extra host name that browsers may use to reach the dashboard")
            .action(ArgAction::Append),
    ])
}

pub fn run(matches: &ArgMatches, as_json: bool) -> Result<Report> {
    interrupt::catch_ctrl_c()?;
    interrupt::catch_termination()?;
    let (host, port) =
        (text(matches, "host").unwrap_or_default(), matches.get_one::<u16>("port").copied().unwrap_or_default());
    let listener = TcpListener::bind((host, port)).cannot("listen on", format!("{host}:{port}"));
    let listener = listener.map_err(|error| Error::item(format!("{error}; choose another with --port or --host")))?;
    let address = listener.local_addr().map_err(Error::fatal)?;
    let is_open = !address.ip().is_loopback();
    if is_open {
        terminal::warn(
            "anyone who can reach this port can read the runs, transcripts and audit records (cocoons); there is no login",
        );
    }
    let url = format!("http://{address}/");
    terminal::result(&if as_json { json!({ "url": url, "port": address.port() }).to_string() } else { url });
    let hosts = Hosts { names: [texts(matches, "allow-host"), vec![host.into()]].concat(), any_address: is_open };
    dashboard::serve(
        listener,
        hosts,
        Recompute { diff: recompute::diff, series: recompute::series, stack_bytes: STACK_BYTES },
    )
    .map(|()| Report::default())
}
