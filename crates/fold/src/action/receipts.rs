//! What providers say: which action a receipt is for, and where each transaction stands.

use foldhash::HashMap;
use runfacts_model::action::UnmatchedReceipt;
use runfacts_model::link::Named;
use runfacts_model::units::Time;
use runfacts_model::vocabulary::{Receipt, Reporter};
use runfacts_model::{EventName, Field, Nanos, Text};

use super::Attempt;
use super::steps::Step;
use crate::trace::Trace;

/// Adds each receipt to the history that a person gave it to, else to the one that started under its key, and gives
/// back the rest.
pub fn match_by_key<'a>(
    receipts: Vec<Step<'a>>,
    histories: &mut [Vec<Step<'a>>],
    traces: &[Trace<'a>],
) -> Vec<(usize, UnmatchedReceipt)> {
    if receipts.is_empty() {
        return Vec::new();
    }
    let mut started: HashMap<&'a str, Vec<(usize, Option<&'a str>)>> = HashMap::default();
    for (history, steps) in histories.iter().enumerate() {
        for step in steps.iter().filter(|step| step.name == EventName::Started && step.counts()) {
            if let Some(key) = step.record.text(Field::IdempotencyKey) {
                started.entry(key).or_default().push((history, step.record.text(Field::System)));
            }
        }
    }
    let assigned = assigned(histories);
    let mut unmatched = Vec::new();
    for receipt in receipts {
        let (trace, system) = (&traces[receipt.trace], receipt.record.text(Field::System));
        let key = receipt.record.text(Field::IdempotencyKey).filter(|_| receipt.action.is_none());
        let key = key.filter(|key| trace.links.reaches(trace.home.tenant, Named::Attempt, key));
        if let Some((_, history)) = key.and_then(|key| assigned.get(&(key, receipt.record.text(Field::TransactionId))))
        {
            histories[*history].push(receipt);
            continue;
        }
        let starts = key.and_then(|key| started.get(key)).map_or(&[][..], Vec::as_slice);
        let exact = system.is_some() && starts.iter().any(|(_, started_in)| *started_in == system);
        let fits = |started_in: Option<&str>| {
            if exact { started_in == system } else { system.is_none() || started_in.is_none() }
        };
        let mut candidates: Vec<usize> = starts.iter().filter(|start| fits(start.1)).map(|start| start.0).collect();
        candidates.dedup();
        match candidates[..] {
            [history] => histories[history].push(receipt),
            _ => unmatched.extend(waiting(&receipt, candidates.len()).map(|waiting| (receipt.trace, waiting))),
        }
    }
    unmatched
}

/// For each key and transaction that a person's settlement names: when the latest did, and in which history.
fn assigned<'a>(histories: &[Vec<Step<'a>>]) -> HashMap<(&'a str, Option<&'a str>), (Nanos, usize)> {
    let mut assigned = HashMap::default();
    for (history, steps) in histories.iter().enumerate() {
        for step in steps.iter().filter(|step| step.name == EventName::Receipt && step.reporter() == Reporter::Human) {
            if let Some(key) = step.record.text(Field::IdempotencyKey) {
                let latest =
                    assigned.entry((key, step.record.text(Field::TransactionId))).or_insert((step.time, history));
                *latest = (step.time, history).max(*latest);
            }
        }
    }
    assigned
}

fn waiting(receipt: &Step<'_>, candidates: usize) -> Option<UnmatchedReceipt> {
    let text = |field| receipt.record.text(field).map(Text::from);
    Some(UnmatchedReceipt {
        time: Time(receipt.time),
        action_id: receipt.action.clone(),
        idempotency_key: text(Field::IdempotencyKey),
        system: text(Field::System),
        receipt: receipt.record.word(Field::Receipt).filter(|_| receipt.counts())?,
        transaction_id: text(Field::TransactionId),
        reported_by: receipt.reporter(),
        candidates: candidates as i64,
    })
}

/// One transaction, as its last receipt that counts left it.
struct Transaction<'a> {
    /// `None` stands for whatever receipts without an id are about.
    id: Option<&'a str>,
    standing: Receipt,
    step: Step<'a>,
}

#[derive(Default)]
pub struct Receipts<'a> {
    transactions: Vec<Transaction<'a>>,
    failures: Vec<Step<'a>>,
}

impl<'a> Receipts<'a> {
    pub fn of(steps: &[Step<'a>], attempts: &[Attempt<'a>]) -> Self {
        let id = |step: &Step<'a>| step.record.text(Field::TransactionId);
        let attempts_until = |time: Nanos| attempts.partition_point(|attempt| attempt.start.time <= time);
        // A receipt without an id is about whatever the latest attempt did.
        let is_about = |step: &Step<'a>, transaction: Option<&str>, time: Nanos| match (id(step), transaction) {
            (Some(named), Some(transaction)) => named == transaction,
            _ => attempts_until(step.time).max(1) == attempts_until(time).max(1),
        };
        let all = || steps.iter().filter(|step| step.name == EventName::Receipt && step.counts());
        let is_authority = |step: &Step<'_>| step.reporter() == Reporter::Authority;
        let outranked = |step: &Step<'a>| {
            !is_authority(step) && all().any(|other| is_authority(other) && is_about(other, id(step), step.time))
        };

        let mut receipts = Self::default();
        for step in all().filter(|step| !outranked(step)) {
            let Some(said) = step.record.word(Field::Receipt) else { continue };
            let mut known = false;
            // A reversal without an id undoes one transaction: the latest that stands.
            let undone = (said == Receipt::Reversed && id(step).is_none())
                .then(|| {
                    receipts.transactions.iter().rposition(|transaction| transaction.standing == Receipt::Confirmed)
                })
                .flatten();
            for (at, transaction) in receipts.transactions.iter_mut().enumerate() {
                if undone.map_or_else(|| is_about(step, transaction.id, transaction.step.time), |undone| undone == at) {
                    known = true;
                    transaction.id = transaction.id.or(id(step));
                    if transaction.standing != Receipt::Reversed {
                        (transaction.standing, transaction.step) = (said, step.clone());
                    }
                }
            }
            if !known {
                receipts.transactions.push(Transaction { id: id(step), standing: said, step: step.clone() });
            }
            if said == Receipt::Failed {
                receipts.failures.push(step.clone());
            }
        }
        receipts
    }

    /// The ids of the transactions that stand confirmed.
    pub fn confirmed(&self) -> impl Iterator<Item = Option<&'a str>> {
        self.standing(Receipt::Confirmed).map(|transaction| transaction.id)
    }

    fn standing(&self, standing: Receipt) -> impl Iterator<Item = &Transaction<'a>> {
        self.transactions.iter().filter(move |transaction| transaction.standing == standing)
    }

    pub fn any_reversed(&self) -> bool {
        self.standing(Receipt::Reversed).next().is_some()
    }

    /// The first receipt that shows that something happened.
    pub fn first_effect(&self) -> Option<&Step<'a>> {
        self.transactions
            .iter()
            .find(|transaction| transaction.standing != Receipt::Failed)
            .map(|transaction| &transaction.step)
    }

    pub fn confirmed_by(&self) -> Option<Reporter> {
        let best = |standing| self.standing(standing).map(|transaction| transaction.step.reporter()).max();
        best(Receipt::Confirmed).or_else(|| best(Receipt::Reversed))
    }

    pub fn transaction_ids(&self) -> Vec<Text> {
        self.transactions.iter().filter_map(|transaction| transaction.id).map(Text::from).collect()
    }

    /// The `failed` receipts that followed an attempt's start. One just before it, within the skew, is about an
    /// earlier attempt if there is one.
    pub fn failures_after(&self, attempts: &[Attempt<'a>], at: usize) -> impl Iterator<Item = &Step<'a>> {
        let start = attempts[at].start.clone();
        self.failures
            .iter()
            .filter(move |failure| failure.time + if at == 0 { failure.skew(&start) } else { 0 } >= start.time)
    }

    pub fn settles(&self, attempts: &[Attempt<'a>], at: usize) -> bool {
        self.failures_after(attempts, at).next().is_some()
    }
}
