use std::env;
use std::path::Path;

fn main() {
    println!("cargo::rustc-check-cfg=cfg(embedded, fuzzing)");
    // A release, or any build of a package, embeds these folders, and cargo would not notice a new file in them.
    // Any other build holds the checkout's path, so it watches a file by that path, and is made again after a move.
    let here = env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    let is_package = Path::new(&here).join("Cargo.toml.orig").exists();
    let embeds = is_package || env::var("PROFILE").is_ok_and(|profile| profile == "release");
    if embeds {
        println!("cargo::rustc-cfg=embedded");
    }
    for name in if embeds { &["lib", "scripts", "data", "configs", "src/dashboard/pages"][..] } else { &["build.rs"] } {
        println!("cargo::rerun-if-changed={here}/{name}");
    }
}
