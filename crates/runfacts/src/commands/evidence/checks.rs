//! `runfacts evidence verify`, `audit` and `match`: the commands whose exit code is a verdict.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use runfacts_evidence::audit::{self, Audited};
use runfacts_evidence::bundle::Verified;
use runfacts_evidence::checkpoint::Consistency;
use runfacts_evidence::rotation::Keyring;
use runfacts_evidence::{Bundle, Checkpoint, Failure, Note, PublicKey};
use runfacts_model::limits::PAGE;
use runfacts_service::evidence::{LogPage, MatchQuestion, Matched};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::files;
use crate::client::{Client, segment};
use crate::flags::Ask;
use crate::show::Page;

#[derive(clap::Args)]
pub struct Verify {
    /// A bundle
    file: PathBuf,
    /// What `runfacts evidence key` prints, or a file that holds it
    #[arg(long, value_name = "PUBLIC_KEY")]
    key: String,
    /// What `runfacts evidence checkpoint --since` printed for this bundle. With it, a later key verifies the bundle
    #[arg(long, value_name = "FILE")]
    consistency: Option<PathBuf>,
    /// Print the result, with the packets, as JSON
    #[arg(long)]
    json: bool,
}

impl Verify {
    pub fn run(self) -> Result<ExitCode> {
        verdict(self.json, self.verify(), |verified| {
            let mut lines = vec![format!("Verified against {}.", describe(&verified.checkpoint))];
            lines.extend(verified.continued_by.iter().map(|later| format!("It is continued by {}.", describe(later))));
            for action in &verified.actions {
                let latest = action.entries.last().map(|entry| serde_json::from_str::<Value>(entry.packet.get()));
                let packet = latest.and_then(Result::ok).unwrap_or_default();
                let word = |fact: &Value| fact["value"].as_str().unwrap_or("unknown").to_owned();
                let (tool, effect) = (word(&packet["request"]["tool"]), word(&packet["conclusion"]["effect"]));
                let findings = packet["conclusion"]["findings"]["value"].as_array().into_iter().flatten();
                let findings: String = findings.filter_map(Value::as_str).flat_map(|code| [", ", code]).collect();
                let entries = count(action.entries.len() as u64);
                lines.push(format!("  {}: {tool}, effect {effect}{findings} ({entries})", action.action_id));
            }
            lines.join("\n")
        })
    }

    fn verify(&self) -> Result<Verified> {
        let read_proof = |path: &Path| {
            let proof = serde_json::from_str::<Consistency>(&files::text(path)?);
            proof.map_err(|error| files::unreadable(path, format_args!("it is not a consistency proof: {error}")))
        };
        let (key, later) = (files::public_key(&self.key)?, self.consistency.as_deref().map(read_proof).transpose()?);
        let bundle = Bundle::from_json(&files::text(&self.file)?).map_err(|why| files::unreadable(&self.file, why))?;
        Ok(bundle.verify(&key, later.as_ref())?)
    }
}

#[derive(clap::Args)]
pub struct Audit {
    /// A checkpoint or a bundle that you kept from earlier
    #[arg(long, value_name = "FILE", visible_alias = "checkpoint")]
    since: Option<PathBuf>,
    /// The public key, or a file that holds it [default: the one that the server names]
    #[arg(long, value_name = "PUBLIC_KEY")]
    key: Option<String>,
    #[command(flatten)]
    ask: Ask,
}

impl Audit {
    pub fn run(self) -> Result<ExitCode> {
        verdict(self.ask.json, self.audit(), |audited| {
            let since = match &audited.earlier {
                Some(earlier) => format!("It has only grown since it had {}.", count(earlier.size)),
                None => "To show that it was not rewritten, give an earlier checkpoint with --since.".into(),
            };
            let removed = (audited.removed > 0).then(|| {
                format!(" Retention or erasure removed the body of {}, as the log says.", count(audited.removed))
            });
            format!(
                "Every entry agrees with {}.{}\n{since}",
                describe(&audited.checkpoint),
                removed.unwrap_or_default()
            )
        })
    }

    fn audit(&self) -> Result<Audited> {
        #[derive(Deserialize)]
        struct Current {
            checkpoint: Note,
        }
        let earlier = self.since.as_deref().map(files::checkpoint).transpose()?;
        let trusted = self.key.as_deref().map(files::public_key).transpose()?;
        let client = self.ask.client();
        let Current { checkpoint } = client.get("/evidence/checkpoint", &[])?;
        let Keys { key, handovers } = keys(&client)?;
        let keyring = Keyring::new(&trusted.unwrap_or(key), &handovers);
        let mut audit = audit::Audit::begin(&checkpoint, earlier.as_ref(), &keyring)?;
        while let Some(index) = audit.due() {
            let query = [("cursor".into(), index.to_string()), ("limit".into(), PAGE.to_string())];
            let LogPage { entries, .. } = client.get("/evidence/log", &query)?;
            if entries.is_empty() {
                break;
            }
            entries.iter().try_for_each(|entry| audit.push(entry))?;
        }
        Ok(audit.finish()?)
    }
}

#[derive(Deserialize)]
pub struct Keys {
    pub key: PublicKey,
    handovers: Vec<Note>,
}

pub fn keys(client: &Client) -> Result<Keys> {
    client.get("/evidence/key", &[])
}

#[derive(clap::Args)]
pub struct Match {
    /// The action's id
    action: String,
    /// The request: the tool's arguments, usually as JSON
    file: PathBuf,
    #[command(flatten)]
    ask: Ask,
}

impl Match {
    pub fn run(self) -> Result<ExitCode> {
        let request = files::bytes(&self.file)?;
        let question = MatchQuestion { digest: runfacts_intake::request_digest(&request) };
        let path = format!("/actions/{}/evidence/match", segment(&self.action));
        let matched: Matched = self.ask.client().post(&path, &question)?;

        let places = |matches| {
            let places = matched.digests.iter().filter(|digest| digest.matches == matches);
            places.map(|digest| digest.at.as_str()).collect::<Vec<_>>().join(", ")
        };
        let text = match (places(true).as_str(), places(false).as_str(), serde_json::from_slice::<Value>(&request)) {
            ("", "", _) => "No match: the packet holds no request digest.".into(),
            ("", _, Err(error)) => format!("No match. The file is not JSON ({error}), so its exact bytes were hashed."),
            ("", ..) => "No match: the packet is of another request.".into(),
            (same, "", _) => format!("It matches at: {same}."),
            (same, other, _) => {
                format!("The request changed on the way. It matches at: {same}. It differs at: {other}.")
            }
        };
        conclude(matched.matches, &if self.ask.json { serde_json::to_string_pretty(&matched)? } else { text })
    }
}

/// Prints a check's outcome. Without `json`, and for a failure to check at all, the error is left to `main`.
fn verdict<T: Serialize>(json: bool, outcome: Result<T>, in_words: impl FnOnce(&T) -> String) -> Result<ExitCode> {
    #[derive(Serialize)]
    struct Passed<T> {
        ok: bool,
        #[serde(flatten)]
        result: T,
    }
    match outcome {
        Ok(result) if json => conclude(true, &serde_json::to_string_pretty(&Passed { ok: true, result })?),
        Ok(result) => conclude(true, &in_words(&result)),
        Err(error) => match error.downcast_ref() {
            Some(Failure { check, message }) if json => {
                conclude(false, &format!("{:#}", json!({"ok": false, "check": check, "message": message})))
            }
            _ => Err(error),
        },
    }
}

fn conclude(passed: bool, report: &str) -> Result<ExitCode> {
    let mut page = Page::new();
    page.line(report);
    page.print().map(|()| if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(checkpoint: &Checkpoint) -> String {
    format!("the checkpoint of {} at {}", checkpoint.log, count(checkpoint.size))
}

fn count(entries: u64) -> String {
    format!("{entries} {}", if entries == 1 { "entry" } else { "entries" })
}
