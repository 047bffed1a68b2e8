//! A folder to run `warrant` in, and what came out.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub const NLI: &str = "cross-encoder/nli-deberta-v3-xsmall";
pub const EMBEDDER: &str = "sentence-transformers/all-MiniLM-L6-v2";

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Generous, because the first use of a model downloads it.
pub const PATIENCE: Duration = Duration::from_secs(600);

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub struct Workspace(tempfile::TempDir);

impl Workspace {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let workspace = Self::new();
        files.iter().for_each(|(path, content)| workspace.write(path, content));
        workspace
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn replace(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} lacks {old}");
        self.write(path, text.replace(old, new));
    }

    pub fn rows(&self, summary: &Value) -> Vec<Value> {
        self.read(summary["output"].as_str().unwrap()).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn manifest(&self, summary: &Value) -> Value {
        serde_json::from_str(&self.read(summary["manifest"].as_str().unwrap())).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warrant"));
        command.args(arguments).current_dir(self.0.path()).env("XDG_STATE_HOME", self.path("state"));
        // No test may find the developer's keys, or spend them.
        let is_vendors = |name: &str| ["ANTHROPIC_", "OPENAI_", "TINKER_"].iter().any(|start| name.starts_with(start));
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_vendors(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command.env("ANTHROPIC_CONFIG_DIR", self.path("anthropic")).env("TINKER_CREDENTIAL_CMD", "false");
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> std::process::Child {
        self.command(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.command(arguments).output().unwrap().into()
    }

    /// Each cap is the arguments of one `ulimit`.
    pub fn run_capped(&self, caps: &[&str], arguments: &[&str]) -> Outcome {
        let (direct, mut shell) = (self.command(arguments), Command::new("sh"));
        let caps: String = caps.iter().map(|cap| format!("ulimit {cap} && ")).collect();
        shell.arg("-c").arg(format!("{caps}exec \"$0\" \"$@\"")).arg(direct.get_program()).args(arguments);
        for (name, value) in direct.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        shell.current_dir(self.0.path()).output().unwrap().into()
    }

    /// The summary of a command that must succeed.
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.run(&[arguments, &["--json"]].concat()).exits(0).json()
    }
}

#[derive(Debug)]
pub struct Outcome {
    code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Outcome {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(&self, part: &str) -> &Self {
        assert!(self.stdout.contains(part), "no {part:?} in:\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(&self, part: &str) -> &Self {
        assert!(self.stderr.contains(part), "no {part:?} in:\n{}", self.stderr);
        self
    }

    /// One message, and no traceback.
    #[track_caller]
    pub fn fails_plainly(&self, code: i32, part: &str) -> &Self {
        assert_eq!(self.stderr.matches("error: ").count(), 1, "{}", self.stderr);
        assert!(!self.stderr.contains("traceback"), "{}", self.stderr);
        self.exits(code).says(part)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.stdout))
    }
}

pub fn rows(workspace: &Workspace, path: &str) -> Vec<Value> {
    workspace.rows(&json!({ "output": path }))
}

pub fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

pub fn column(rows: &[Value], field: &str) -> Value {
    rows.iter().map(|row| row[field].clone()).collect()
}
