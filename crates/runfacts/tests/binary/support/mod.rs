//! What the tests share: a real server on a scratch folder, its commands, and telemetry to send to it.

pub mod grpc;
pub mod mock;
mod server;
pub mod telemetry;

use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value;
pub use server::{Process, Reply, Server};

/// The binary, with none of the settings that the developer's own environment may hold.
pub fn runfacts() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_runfacts"));
    command.env_clear().env("TZ", "UTC");
    command
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// Standard output, of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Standard error, of a command that must have failed without a crash.
    #[track_caller]
    pub fn failed(self) -> String {
        assert!(matches!(self.code, Some(1..=6)), "{}{}", self.stdout, self.stderr);
        self.stderr
    }
}

/// Waits for what follows a tick behind, such as lists and totals.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came true");
        std::thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}
