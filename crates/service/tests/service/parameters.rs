//! Whatever is typed as a filter, a cursor or another parameter gives an answer or a refusal, and never a failure.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};
use runfacts_model::query::Items;
use runfacts_service::read::{Params, describe};
use runfacts_service::{Error, Result, Service};
use serde_json::json;

use crate::support::*;

const OTHERS: &str = "from to limit cursor every group_by order by sample since state q task_id adjust_for";

/// Values are made of these, so that many are nearly valid, and some are at the end of their range.
const PIECES: &str = "0 1 7 - . .. , 1000 9223372036854775807 -9223372036854775808 18446744073709551615 1e308 1e-320 \
    NaN inf ms s h d w 0.0000001 2026-12-11 T00:00:00Z 1677-09-22 2262-04-11 9999-12-31 (none) true failed status model \
    tool r a é \u{0} % : = 00000000000000000000000000000001";

type Operation = fn(&World, Params) -> Result<serde_json::Value>;

macro_rules! operations {
    ($($name:ident),+) => {
        [$((stringify!($name), (|world, params| Ok(json!(Service::$name(&world.service, &world.admin, params)?))) as Operation)),+]
    };
}

fn parameter() -> impl Strategy<Value = (String, String)> {
    let filters = [Items::RUNS, Items::ACTIONS, Items::RECEIPTS].into_iter().flat_map(describe::filters);
    let filter = (
        select(&["", "", "", "also.", "without."][..]),
        select(Vec::from_iter(filters.map(|filter| filter.name))),
        select(&["", "", "!"][..]),
    );
    let name = prop_oneof![
        filter.prop_map(|(before, name, after)| format!("{before}{name}{after}")),
        select(Vec::from_iter(OTHERS.split(' ').map(String::from))),
    ];
    let piece = || select(Vec::from_iter(PIECES.split(' ')));
    let number = || select(&["0", "1", "-1", "4294967295", "9223372036854775807", "-9223372036854775808"][..]);
    let value = prop_oneof![
        4 => prop::collection::vec(piece(), 1..4).prop_map(|pieces| pieces.concat()),
        2 => (number(), select(&["", "ms", "h", "w"][..])).prop_map(|(number, unit)| format!("{number}{unit}")),
        1 => (number(), number()).prop_map(|(time, index)| format!("{time}.{}.{index}", trace("r"))),
        1 => (number(), select(&["-", ".", ".."][..]), number()).prop_map(|(a, between, b)| format!("{a}{between}{b}")),
    ];
    (name, value)
}

#[test]
fn no_parameter_makes_an_operation_fail() {
    let world = World::new();
    world.send(&started());
    let chat = json!({"gen_ai.operation.name": "chat", "gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 5});
    world.send_spans(&[agent("r", 0.0, json!({})), span("r", 2, 1, 0.0, chat)]);
    let world = world.restart();
    let operations = operations![
        runs,
        actions,
        unmatched_receipts,
        run_stats,
        model_stats,
        tool_stats,
        changes,
        search,
        attention,
        trend,
        map,
        overview,
        releases,
        alerts,
        evidence,
        consistency,
        evidence_log,
        coverage,
        doctor,
        audit_log,
        review_queue
    ];
    let config =
        ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let outcome = TestRunner::new(config).run(&prop::collection::vec(parameter(), 1..3), |params| {
        for (name, operation) in operations {
            let answer = operation(&world, Params(params.clone()));
            prop_assert!(!matches!(answer, Err(Error::Internal(_) | Error::Unavailable(_))), "{name}: {answer:?}");
        }
        Ok(())
    });
    outcome.unwrap();
}
