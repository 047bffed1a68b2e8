fn main() {
    // A release embeds these folders, and cargo would not notice a new file in them.
    let is_release = std::env::var("PROFILE").is_ok_and(|profile| profile == "release");
    for path in if is_release { &["../lib", "../scripts", "../data"][..] } else { &["build.rs"] } {
        println!("cargo::rerun-if-changed={path}");
    }
}
