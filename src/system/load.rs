//! How much of the memory and the CPUs that this process may use is taken.

use std::time::{Duration, Instant};

use serde::Serialize;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::error::{Error, Result};

const SAMPLE_TIME: Duration = Duration::from_millis(200);

#[derive(Serialize)]
pub struct Load {
    memory: f64,
    cpu: f64,
    memory_bytes: u64,
    cpus: usize,
}

pub fn measure() -> Result<Load> {
    let unknown = |error: &dyn std::fmt::Display| Error::item(format!("cannot measure the machine's load: {error}"));
    let (mut system, own) = (System::new().map_err(|error| unknown(&error))?, Pid::from_u32(std::process::id()));
    // This follows a container's quota and the CPU affinity.
    let cpus = std::thread::available_parallelism().map_err(|error| unknown(&error))?.get();

    // By process, because inside a container the counters of whole CPUs are the host's.
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu();
    let others_milliseconds = |system: &mut System| {
        let _ = system.refresh_processes_specifics(ProcessesToUpdate::All, false, wanted);
        let others = system.processes().values().filter(|process| process.pid() != own);
        others.map(sysinfo::Process::accumulated_cpu_time).sum::<u64>()
    };
    let (start, before) = (Instant::now(), others_milliseconds(&mut system));
    std::thread::sleep(SAMPLE_TIME);
    let (seconds, after) = (start.elapsed().as_secs_f64(), others_milliseconds(&mut system));
    let cpu = after.saturating_sub(before) as f64 / 1000.0 / seconds / cpus as f64;

    system.refresh_memory();
    let machine = (system.total_memory().saturating_sub(system.available_memory()), system.total_memory());
    // Not the cgroup's whole usage, which counts the file cache.
    let container = system.process(own).and_then(sysinfo::Process::cgroup_limits).map(|of| (of.rss, of.total_memory));
    let share = |(used, total): (u64, u64)| (used as f64 / total.max(1) as f64).min(1.0);
    Ok(Load {
        memory: share(machine).max(container.map_or(0.0, share)),
        cpu: cpu.min(1.0),
        memory_bytes: container.unwrap_or(machine).1,
        cpus,
    })
}
