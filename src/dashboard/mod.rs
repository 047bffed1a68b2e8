//! A read-only web view of the workspace. The pages are in `pages/`; this serves them and their data.

mod cocoons;
mod host_check;
mod index;
mod routes;
mod rows;
mod snos;
mod transcripts;

use std::net::TcpListener;
use std::sync::{Arc, Mutex};

pub use self::host_check::Hosts;
use self::index::Index;
use crate::error::{Error, Result};
use crate::metrics::series::Series;
use crate::runs::diff::{Diff, Tolerance};
use crate::runs::stored::StoredRun;
use crate::system::interrupt;
use crate::workspace::watched_files::Stamp;

/// The caller provides these, since they evaluate a run's stored Lua and an engine has no Lua.
pub struct Recompute {
    pub diff: fn([&StoredRun; 2], &Tolerance) -> Result<Diff>,
    pub series: fn(&StoredRun, &str) -> Result<Series>,
    pub stack_bytes: usize,
}

struct Dashboard {
    index: Index,
    recompute: Recompute,
    /// With the runs that it is of, as they were. Its flipped rows are asked for a page at a time.
    last_diff: Mutex<Option<(Vec<Stamp>, Diff)>>,
}

/// Until Ctrl-C.
pub fn serve(listener: TcpListener, hosts: Hosts, recompute: Recompute) -> Result<()> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().thread_stack_size(recompute.stack_bytes).build();
    let runtime = runtime.map_err(Error::fatal)?;
    let dashboard = Arc::new(Dashboard { index: Index::default(), recompute, last_diff: Mutex::default() });
    // So that the first page does not wait for all the manifests.
    let early = dashboard.clone();
    runtime.spawn_blocking(move || early.index.entries());
    let router =
        routes::router(dashboard).layer(axum::middleware::from_fn_with_state(Arc::new(hosts), host_check::check));
    let outcome = runtime.block_on(async {
        listener.set_nonblocking(true)?;
        tokio::select! {
            ended = axum::serve(tokio::net::TcpListener::from_std(listener)?, router).into_future() => ended,
            () = interrupt::wait() => Ok(()),
        }
    });
    runtime.shutdown_background();
    Err(outcome.map_or_else(Error::fatal, |()| Error::interrupted()))
}
