use std::env;

fn main() {
    println!("cargo::rustc-check-cfg=cfg(embedded, fuzzing)");
    // A release embeds these folders, and cargo would not notice a new file in them. Any other build holds the
    // checkout's path, so it watches a file by that path, and is made again once the checkout has moved.
    let is_release = env::var("PROFILE").is_ok_and(|profile| profile == "release");
    let here = env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    if is_release {
        println!("cargo::rustc-cfg=embedded");
    }
    for name in if is_release { &["lib", "scripts", "data", "configs", "dashboard"][..] } else { &["build.rs"] } {
        println!("cargo::rerun-if-changed={here}/{name}");
    }
}
