//! `runfacts serve` on free loopback ports.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use serde_json::Value;
use tempfile::TempDir;
use ureq::http::{HeaderMap, Request};

use super::{Ran, eventually, runfacts};

/// A command that listens. It is killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
    /// `host:port`, as are the next.
    pub http: String,
    pub grpc: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

impl Process {
    /// Returns once the log says which ports it took.
    pub fn listen(command: &mut Command, log: &Path) -> Self {
        command.args(["--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0"]).stderr(File::create(log).unwrap());
        let (http, grpc) = Default::default();
        let mut process = Self { child: command.spawn().unwrap(), log: log.into(), http, grpc };
        eventually(|| {
            assert!(process.child.try_wait().unwrap().is_none(), "it ended: {}", process.log());
            let log = process.log();
            let line = log.split_inclusive('\n').find(|line| line.contains("OTLP/gRPC at") && line.ends_with('\n'));
            let address = |after: &str| Some(line?.split_once(after)?.1.split([',', '\n']).next()?.to_owned());
            (process.http, process.grpc) = address("://").zip(address("gRPC at ")).unwrap_or_default();
            line.is_some()
        });
        process
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.http)
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status().unwrap().success()
        );
    }

    pub fn wait(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }

    /// Sends SIGTERM, and gives the exit code.
    pub fn stop(&mut self) -> Option<i32> {
        self.signal("TERM");
        self.wait()
    }

    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    pub fn request(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        let request = Request::builder().method(method).uri(self.url() + path);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let agent: ureq::Agent =
            ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None).build().into();
        let reply = match method {
            "GET" => agent.run(request.body(()).unwrap()),
            _ => agent.run(request.body(body).unwrap()),
        };
        let (head, mut body) = reply.unwrap().into_parts();
        let body = body.with_config().limit(u64::MAX).read_to_vec().unwrap();
        Reply { status: head.status.as_u16(), headers: head.headers, body }
    }

    /// A call with no key that must succeed.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.expect_success(self.request("GET", path, &[], &[]))
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Value {
        let json = [("content-type", "application/json")];
        self.expect_success(self.request("POST", path, &json, body.to_string().as_bytes()))
    }

    #[track_caller]
    fn expect_success(&self, reply: Reply) -> Value {
        assert_eq!(reply.status, 200, "{}\n{}", reply.text(), self.log());
        reply.json()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A server in local mode, on an empty data folder.
pub struct Server {
    process: Process,
    /// Holds `data`, `runfacts.toml` and the log, and is where commands run.
    pub home: TempDir,
}

impl Server {
    pub fn start() -> Self {
        Self::with_config("")
    }

    pub fn with_config(config: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("runfacts.toml"), config).unwrap();
        Self { process: Self::serve(home.path()), home }
    }

    fn serve(home: &Path) -> Process {
        let mut command = runfacts();
        command.current_dir(home).args(["serve", "--data", "data", "--config", "runfacts.toml"]);
        Process::listen(&mut command, &home.join("log"))
    }

    /// After a `stop` or a `kill`. The ports change.
    pub fn start_again(&mut self) {
        self.process = Self::serve(self.home.path());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// A command that knows this server's address and data folder.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = runfacts();
        command.current_dir(&self.home).env("RUNFACTS_URL", self.url()).env("RUNFACTS_DATA", "data").args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    pub fn create_key(&self, tenant: &str, role: &str) -> String {
        self.run(&["key", "create", "--tenant", tenant, "--role", role]).ok().trim().into()
    }
}

impl std::ops::Deref for Server {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl std::ops::DerefMut for Server {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
