use std::path::Path;

fn main() {
    // A release embeds these folders, and cargo would not notice a new file in them. Any other build holds the
    // checkout's path, so it watches a file by that path, and is made again once the checkout has moved.
    let is_release = std::env::var("PROFILE").is_ok_and(|profile| profile == "release");
    let here = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    for name in if is_release { &["lib", "scripts", "data", "configs", "dashboard"][..] } else { &["Cargo.toml"] } {
        println!("cargo::rerun-if-changed={}", Path::new(&here).with_file_name(name).display());
    }
}
