//! Makes each case of the Lua specs a cargo test, named as in `json::keys_come_out_sorted`.

use std::path::Path;
use std::process::{Command, ExitCode, Output};

use libtest_mimic::{Arguments, Trial};
use serde_json::Value;

/// In an empty folder, since specs write files.
fn warrant_test(spec: &Path, options: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_warrant"));
    command.arg("test").arg(spec).args(options).arg("--no-cache").current_dir(&folder).output().unwrap()
}

fn main() -> ExitCode {
    let specs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/specs");
    let listing = warrant_test(&specs, &["--list", "--json"]);
    assert!(listing.status.success(), "{}", String::from_utf8_lossy(&listing.stderr));
    let listing: Value = serde_json::from_slice(&listing.stdout).unwrap();
    let trial = |case: &Value| {
        let [spec, name] = ["file", "name"].map(|field| case[field].as_str().unwrap().to_owned());
        let module = Path::new(&spec).strip_prefix(&specs).unwrap().to_str().unwrap().replace('/', "::");
        let words: Vec<&str> =
            name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        Trial::test(
            format!("{}::{}", module.trim_end_matches("_spec.lua"), words.join("_").to_lowercase()),
            move || {
                let outcome = warrant_test(spec.as_ref(), &["--case", &name]);
                let printed = String::from_utf8_lossy(&[outcome.stdout, outcome.stderr].concat()).into_owned();
                if outcome.status.success() && printed.contains("1 passed, 0 failed") {
                    Ok(())
                } else {
                    Err(printed.into())
                }
            },
        )
    };
    libtest_mimic::run(&Arguments::from_args(), listing["cases"].as_array().unwrap().iter().map(trial).collect())
        .exit_code()
}
