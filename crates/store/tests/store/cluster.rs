//! The cluster's store against the embedded one, and its leases. They need `tests/cluster/databases.py`.

use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use runfacts_model::action::Action;
use runfacts_model::query::{Column, Condition, GroupBy, Items, List, Measure, Selection, Totals};
use runfacts_model::run::{ModelUse, Run, SourceUse, ToolUse};
use runfacts_model::summary::Summary;
use runfacts_model::units::{Durations, Millis, Time, Usd};
use runfacts_model::vocabulary::{Finding, Status};
use runfacts_model::{BatchBuilder, Head, Sender, SpanId, Tenant, Text, privacy, vocabulary};
use runfacts_store::cluster::Cluster;
use runfacts_store::control::documents::{DocumentStore, Kind};
use runfacts_store::control::{Control, SCHEMA};
use runfacts_store::database::{Database, Error, Sql};
use runfacts_store::telemetry::{Telemetry, Turns};

use crate::support::*;

/// Gives a way to open more nodes of one new cluster.
fn nodes(name: &str) -> impl Fn() -> (Database, Cluster) + Sync {
    let (postgres, shards) = new_cluster(name);
    move || node(&postgres, &shards)
}

pub fn node(postgres: &str, shards: &[Vec<String>]) -> (Database, Cluster) {
    let database = Database::postgres(postgres, &SCHEMA).unwrap();
    (database.clone(), Cluster::open(&database, shards).unwrap())
}

/// The URLs of PostgreSQL and of the shards.
pub fn new_cluster(name: &str) -> (String, Vec<Vec<String>>) {
    let variable = |name| std::env::var(name).expect("tests/cluster/databases.py has started the databases");
    let (postgres, name) = (variable("RUNFACTS_TEST_POSTGRES"), format!("{name}_{}", std::process::id()));
    let any = Database::postgres(&format!("{postgres}/postgres"), &SCHEMA).unwrap();
    any.script(&format!("CREATE DATABASE {name}")).unwrap();
    let shards =
        Vec::from_iter(variable("RUNFACTS_TEST_CLICKHOUSE").split(',').map(|url| vec![format!("{url}/{name}")]));
    (format!("{postgres}/{name}"), shards)
}

pub fn put(store: &dyn Telemetry, summaries: &[Summary]) {
    let mut fold = || {
        let homes = store.changes(0);
        store.put(summaries.iter().filter(|summary| homes.contains(&summary.home())).cloned().collect()).unwrap();
        store.settle().is_ok()
    };
    store.take_turns(Turns::All, 0, &mut fold).unwrap();
}

pub fn all_homes(store: &dyn Telemetry) -> Vec<Summary> {
    let list = List { selection: Selection::all(Tenant(0), Items::HOMES), after: None, limit: 1000 };
    store.list(&list).unwrap().iter().map(|(_, summary)| Summary::clone(summary)).collect()
}

const WORDS: [&str; 7] = ["a", "b", "", "it's\\ \t{p0:String}\n", "\\N", "failed", "tool_loop"];
const NUMBERS: [i64; 7] = [0, 1, 2, -3, 1_500_000, i64::MAX / 2, 16_777_217];
const COLUMNS: [Column; 23] = [
    "id",
    "run.no_such_column",
    "run.agent",
    "run.status",
    "run.findings",
    "run.duration_ms",
    "run.cost_usd",
    "run.task_succeeded",
    "run.parent_id",
    "run.models.model",
    "run.models.provider",
    "run.models.calls",
    "run.models.cost_usd",
    "run.models.duration_ms",
    "run.tools.tool",
    "run.tools.tool_version",
    "run.sources.best_score",
    "actions.tool",
    "actions.amount",
    "actions.valid",
    "actions.blocked",
    "actions.transaction_ids",
    "receipts.system",
];
const ITEMS: [Items; 6] = [Items::RUNS, Items::MODELS, Items::TOOLS, Items::ACTIONS, Items::RECEIPTS, Items::HOMES];

struct Dice(TestRng);

impl Dice {
    fn below(&mut self, end: usize) -> usize {
        self.0.next_u32() as usize % end
    }

    fn one<T: Clone>(&mut self, of: &[T]) -> T {
        of[self.below(of.len())].clone()
    }

    fn maybe<T: Clone>(&mut self, of: &[T]) -> Option<T> {
        (self.below(3) > 0).then(|| self.one(of))
    }

    fn some<T>(&mut self, most: usize, make: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.below(most + 1)).map(|_| make(self)).collect()
    }

    fn word(&mut self) -> Option<Text> {
        self.maybe(&WORDS).map(Text::new)
    }

    fn summary(&mut self, tenant: u32, trace: u8) -> Summary {
        let fractions = [0.000_002_5, -0.000_000_5, 1.5, 1e300, -1e300, 0.0];
        let run = Run {
            start: Time(self.below(40) as i64 - 10),
            duration_ms: Millis(self.one(&NUMBERS)),
            status: self.one(&[Status::Failed, Status::Completed]),
            agent: self.word(),
            findings: self.some(2, |dice| dice.one(&[Finding::ToolLoop, Finding::UnsafeRetry])),
            cost_usd: self.maybe(&NUMBERS).map(Usd),
            task_succeeded: self.maybe(&[true, false]),
            parent_id: self.maybe(&[1, 2]).map(|trace| home(0, trace).id),
            models: self.some(3, |dice| ModelUse {
                model: dice.word(),
                provider: dice.word(),
                calls: dice.one(&NUMBERS),
                cost_usd: dice.maybe(&NUMBERS).map(Usd),
                duration_ms: Durations(dice.some(3, |dice| dice.one(&[0, 8200, 9000])).into()),
                ..ModelUse::default()
            }),
            tools: self.some(2, |dice| ToolUse { tool: dice.one(&WORDS).into(), ..ToolUse::default() }),
            sources: self.some(1, |dice| SourceUse { best_score: dice.maybe(&fractions), ..SourceUse::default() }),
            ..Run::default()
        };
        let actions = self.some(3, |dice| Action {
            time: Time(dice.below(40) as i64),
            tool: dice.word(),
            amount: dice.maybe(&fractions),
            valid: dice.maybe(&[true, false]),
            blocked: dice.one(&[true, false]),
            transaction_ids: dice.some(2, |dice| dice.one(&WORDS).into()),
            ..Action::default()
        });
        let (home, run) = (home(tenant, trace), (self.below(5) > 0).then(|| Box::new(run)));
        Summary { tenant: home.tenant, id: home.id, run, actions, ..Summary::default() }
    }

    fn condition(&mut self, depth: usize) -> Condition {
        let (column, inner) = (self.one(&COLUMNS), |dice: &mut Self| dice.condition(depth - 1));
        match self.below(if depth == 0 { 4 } else { 9 }) {
            0 => Condition::Text(column, self.some(20, |dice| dice.one(&WORDS[1..]).into())),
            1 => Condition::Id(column, self.some(20, |dice| home(0, dice.below(40) as u8).id)),
            2 => Condition::Within(column, self.one(&[0..1, 1..4, -1..0, 3..i64::MAX, i64::MIN..2])),
            3 => Condition::Present(column),
            4 | 5 => inner(self).negated(),
            6 => Condition::Any(self.some(3, inner)),
            7 => Condition::All(self.some(2, inner)),
            _ => Condition::Has(self.one(&ITEMS[..5]), Box::new(inner(self))),
        }
    }

    fn measure(&mut self) -> Measure {
        let column = self.one(&COLUMNS);
        match self.below(6) {
            0 => Measure::Count,
            1 => Measure::Sum(column),
            2 => Measure::Histogram(column),
            3 => Measure::Tally(column),
            4 => Measure::Extremes(column),
            _ => self.measure().only(self.condition(1)),
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn random_questions_get_the_embedded_stores_answers() {
    let (folder, mut dice) = (tempfile::tempdir().unwrap(), Dice(TestRng::deterministic_rng(RngAlgorithm::ChaCha)));
    let (embedded, (database, cluster)) = (open(folder.path()).unwrap(), nodes("questions")());
    database.ensure_tenant("other").unwrap();
    let stores: [&dyn Telemetry; 2] = [&embedded, &cluster];
    // The second round replaces some.
    for (tenant, traces) in [(0, 0..60), (0, 20..80), (1, 0..10)] {
        let summaries = Vec::from_iter(traces.clone().map(|trace| dice.summary(tenant, trace)));
        for store in stores {
            let spans = Vec::from_iter(traces.clone().map(|trace| (trace, 1)));
            store.append(batch(tenant, &spans)).blocking_recv().unwrap().unwrap();
            put(store, &summaries);
        }
    }
    assert_eq!(all_homes(&cluster), all_homes(&embedded));

    let mut answered = 0;
    for _ in 0..300 {
        let (items, time) = (dice.one(&ITEMS), dice.one(&[i64::MIN..i64::MAX, i64::MIN..i64::MAX, 0..20]));
        let selection =
            Selection { tenant: Tenant(0), items, time, conditions: dice.some(1, |dice| dice.condition(2)) };
        let part =
            |dice: &mut Dice| if dice.below(6) == 0 { GroupBy::Time(7) } else { GroupBy::Text(dice.one(&COLUMNS)) };
        let totals = Totals {
            selection: selection.clone(),
            group_by: dice.some(3, part),
            measures: dice.some(6, Dice::measure),
        };
        let [expected, found] = stores.map(|store| {
            let mut groups = store.totals(&totals).unwrap();
            groups.sort_by(|a, b| a.key.cmp(&b.key));
            groups
        });
        assert_eq!(found, expected, "{totals:?}");
        answered += usize::from(!found.is_empty());

        let mut list = List { selection, after: None, limit: 7 };
        if dice.below(4) == 0 {
            list.after = embedded.list(&list).unwrap().get(2).map(|(position, _)| *position);
            assert_eq!(cluster.list(&list).unwrap(), embedded.list(&list).unwrap(), "{list:?}");
        }
    }
    assert!(answered > 150, "{answered}");

    // As many holds as a tenant may have, of which a few cover something.
    let task = |number: usize| {
        let name: Text = if number == 500 { "a".into() } else { format!("{number:032}").into() };
        let texts = ["run.agent", "actions.transaction_ids"].map(|column| Condition::Text(column, vec![name.clone()]));
        Condition::Any(texts.into_iter().chain([Condition::Id("id", vec![home(0, number as u8 % 5).id])]).collect())
    };
    let period = |number: usize| {
        let start = if number < 20 { number as i64 % 4 * 7 } else { 1_700_000_000_000_000_000 + number as i64 };
        let during = |column| Condition::Within(column, start..start + 2);
        let has = |items: Items| Condition::Has(items, Box::new(during(items.time)));
        Condition::Any(vec![during("run.start"), during("stored.starts"), has(Items::ACTIONS), has(Items::RECEIPTS)])
    };
    let holds = 0..runfacts_model::limits::HOLDS;
    let unheld = |holds| Selection::all(Tenant(0), Items::HOMES).with(Condition::Any(holds).negated());
    let (by_task, by_period) = (unheld(holds.clone().map(task).collect()), unheld(holds.map(period).collect()));
    for selection in [&by_task, &by_period] {
        let list = List { selection: selection.clone(), after: None, limit: 1000 };
        let [free, found] = stores.map(|store| store.list(&list).unwrap());
        assert!(found == free && (10..70).contains(&free.len()), "{} of {}", found.len(), free.len());
    }
    let free = embedded.list(&List { selection: by_period.clone(), after: None, limit: 1000 }).unwrap();
    cluster.hide(&by_period).unwrap();
    assert_eq!(all_homes(&cluster).len(), 80 - free.len());
}

pub fn append_at(store: &Cluster, second: i64) {
    let key = privacy::PseudonymKey::new([1; 32]).for_tenant(Tenant(0));
    let mut builder = BatchBuilder::new(Tenant(0), key, Sender::default(), second * 1_000_000_000);
    builder.finish(Head::new(vocabulary::Kind::Model, home(0, 1).id, SpanId(second as u64), 0, 1));
    store.append(builder.build()).blocking_recv().unwrap().unwrap();
}

pub fn numbered(number: i64) -> Summary {
    Summary { id: home(0, 1).id, changed: number, ..Summary::default() }
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn a_request_that_is_stored_after_a_later_one_leaves_one_summary() {
    let (_, cluster) = nodes("slots")();
    for second in [2_000_000, 3_000_000, 1_000_000] {
        append_at(&cluster, second);
        put(&cluster, &[numbered(second)]);
        assert_eq!(all_homes(&cluster), [numbered(second)]);
    }
}

/// As if their holders had stalled for the whole term.
pub fn end_leases(database: &Database) {
    database.execute("UPDATE leases SET expires = -1", &[]).unwrap();
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn a_node_that_lost_its_turn_changes_nothing() {
    let node = nodes("stalled");
    // They also create the tables at once.
    let [(own, stalled), (database, other)] =
        std::thread::scope(|scope| [(); 2].map(|()| scope.spawn(&node)).map(|thread| thread.join().unwrap()));
    append_at(&stalled, 1);
    let mut turns = 0;
    let mut fold = || {
        turns += 1;
        stalled.put(vec![numbered(1)]).unwrap();
        other.take_turns(Turns::Free, 0, &mut || panic!("the turn is taken")).unwrap();
        end_leases(&database);
        put(&other, &[numbered(2)]);
        append_at(&other, 2);

        assert!(stalled.put(vec![numbered(3)]).is_err() && stalled.settle().is_err());
        assert!(matches!(own.put_document(Tenant(0), Kind::Alert, 1, true, "{}"), Err(Error::LeaseLost(_))));
        assert!(matches!(own.transaction("ledger", |_| Ok(())), Err(Error::LeaseLost(_))));
        false
    };
    stalled.take_turns(Turns::All, 0, &mut fold).unwrap();
    assert_eq!((turns, all_homes(&stalled)), (1, vec![numbered(2)]));
    put(&stalled, &[numbered(4)]);
    assert_eq!(all_homes(&other), [numbered(4)]);

    let kept = own.lease("alerts", Duration::from_secs(60)).unwrap();
    drop(kept);
    assert!(database.lease("alerts", Duration::ZERO).unwrap().is_none());
    own.resign().unwrap();
    assert!(database.lease("alerts", Duration::ZERO).unwrap().is_some());
}

#[test]
#[ignore = "needs PostgreSQL and ClickHouse"]
fn hiding_spares_what_was_acknowledged_after_the_last_turn() {
    let (_, cluster) = nodes("hiding")();
    append_at(&cluster, 1);
    put(&cluster, &[numbered(1)]);
    append_at(&cluster, 2);
    cluster.hide(&Selection::all(Tenant(0), Items::HOMES)).unwrap();
    let spans = || {
        Vec::from_iter(
            cluster.records(&[home(0, 1)]).unwrap().by_home().flat_map(|(_, all)| all).map(|span| span.head.span),
        )
    };
    assert_eq!((all_homes(&cluster), spans()), (Vec::new(), vec![SpanId(2)]));
    put(&cluster, &[numbered(2)]);
    assert!((0..10).any(|_| cluster.purge().unwrap()));
    assert_eq!((all_homes(&cluster), spans()), (vec![numbered(2)], vec![SpanId(2)]));
}
