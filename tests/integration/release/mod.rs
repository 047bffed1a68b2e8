//! What people have from version 0.1.0 works with this one: the scripts of its manual, edited copies of its
//! modules, and its runs. `tests/fixtures/release/make` has packed them.

mod edited_copies;
mod scripts;
mod stored_runs;

use crate::workspace::{EMBEDDER, NLI, Workspace, in_checkout};

const SMALL_MODEL: &str = "local:HuggingFaceTB/SmolLM2-135M-Instruct";

/// The release's `lib/`, `scripts/` and `configs/`, its manual's Lua in `documented/`, and a workspace in `stored/`.
fn release() -> Workspace {
    let (folder, archive) = (Workspace::new(), std::fs::File::open(in_checkout("tests/fixtures/release/0.1.0.tar.gz")));
    tar::Archive::new(flate2::read::GzDecoder::new(archive.unwrap())).unpack(folder.path("")).unwrap();
    folder
}

/// An empty workspace but for its config, which names the smallest models.
fn with_small_models() -> Workspace {
    let config = format!("return {{ flags = {{ nli = '{NLI}', judge_nli = '{NLI}', embedder = '{EMBEDDER}' }} }}");
    Workspace::with(&[("warrant.lua", &config)])
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}
