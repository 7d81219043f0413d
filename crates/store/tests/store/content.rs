//! The store of content, and the control store's texts, on both databases.

use runfacts_model::{Tenant, TraceId};
use runfacts_store::content::{ContentStore, GrantRow, Missed, SealedValue};
use runfacts_store::control::documents::{DocumentStore, Kind};
use runfacts_store::control::{Control, SCHEMA, texts};
use runfacts_store::database::{Database, Sql};

const OURS: Tenant = Tenant::DEFAULT;

fn value(run: u8, id: u8, received: i64) -> SealedValue {
    SealedValue { run: TraceId([run; 16]), id: [id; 16], grant: 1, time: -received, received, sealed: vec![id; 10] }
}

fn keeps_and_removes(control: &Database) {
    let (store, theirs) = (ContentStore::beside(control).unwrap(), control.ensure_tenant("other").unwrap());
    let values = [value(1, 1, 10), value(1, 2, 20), value(2, 3, 10)];
    for tenant in [OURS, theirs] {
        let grant = GrantRow { tenant, id: 1, expires: 99, wrapped_key: Some(vec![7; 72]), ..GrantRow::default() };
        assert!(store.add_grant(&grant).unwrap());
        assert_eq!(store.grants(tenant).unwrap(), [grant]);
        for _ in 0..2 {
            store.add_values(tenant, 1, &values, Missed { dropped: 1, undecided: 2 }).unwrap();
        }
    }
    let grant = store.unended_grants().unwrap().remove(0);
    assert_eq!((grant.captured, grant.bytes, grant.missed), (3, 30, Missed { dropped: 2, undecided: 4 }));
    let first_run = [TraceId([1; 16]); 2];
    assert_eq!(store.values_of(OURS, first_run, 1, 5).unwrap(), values[..1]);
    assert_eq!(store.values_after(OURS, None, 1).unwrap(), values[..1]);
    assert_eq!(store.values_after(OURS, Some(&values[0]), 5).unwrap(), values[1..]);

    assert_eq!(store.runs_before(OURS, 11).unwrap().len(), 2);
    assert_eq!(store.remove_values(OURS, &first_run, 11).unwrap(), 1);
    assert_eq!([None, Some("key:1")].map(|by| store.end_grant(OURS, 1, 50, by).unwrap()), [Some(2), None]);
    store.add_values(OURS, 1, &values, Missed::default()).unwrap();
    store.scrub().unwrap();
    assert_eq!(store.values_after(OURS, None, 5).unwrap(), []);
    assert_eq!(store.grants(OURS).unwrap()[0].wrapped_key, None);
    assert_eq!((store.remove_tenant(theirs).unwrap(), store.unended_grants().unwrap()), (3, Vec::new()));

    control.put_document(OURS, Kind::Silence, 1, true, "ours").unwrap();
    control.put_document(theirs, Kind::Silence, 1, true, "theirs").unwrap();
    let mut found = Vec::new();
    texts::each_text(control, OURS, |table, text| found.push(format!("{table} {text}"))).unwrap();
    assert_eq!(found, ["documents silence", "documents ours"]);
}

#[test]
fn on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    keeps_and_removes(&Database::file(&folder.path().join("control.sqlite"), &SCHEMA).unwrap());
}

#[test]
#[ignore = "needs PostgreSQL, at RUNFACTS_TEST_POSTGRES"]
fn on_postgres() {
    let (server, name) = (std::env::var("RUNFACTS_TEST_POSTGRES").unwrap(), format!("content_{}", std::process::id()));
    let any = Database::postgres(&format!("{server}/postgres"), &SCHEMA).unwrap();
    any.script(&format!("CREATE DATABASE {name}")).unwrap();
    keeps_and_removes(&Database::postgres(&format!("{server}/{name}"), &SCHEMA).unwrap());
}
