use std::path::{Path, PathBuf};

use runfacts_evidence::Hash;
use runfacts_evidence::merkle::Node;
use runfacts_model::Tenant;
use runfacts_model::vocabulary::Role;
use tempfile::TempDir;

use crate::control::documents::{DocumentStore, Kind, Which};
use crate::control::ledger::{Append, Chunk, LedgerStore};
use crate::control::{Control, Error, NewKey, Result, SCHEMA};
use crate::database::{Database, Sql};

fn open(path: &Path) -> Result<Database> {
    Database::file(path, &SCHEMA)
}

fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("control.sqlite");
    (folder, path)
}

fn key(tenant: Tenant, byte: u8) -> NewKey {
    NewKey {
        tenant,
        role: Role::Auditor,
        hash: [byte; 32],
        hint: "ab".into(),
        name: None,
        created: 1,
        expires: Some(9),
    }
}

#[test]
fn the_first_fingerprint_stays() {
    let (_folder, path) = scratch();
    assert!(open(&path).unwrap().pin_fingerprint("signing", "a").unwrap());
    let store = open(&path).unwrap();
    assert!(!store.pin_fingerprint("signing", "b").unwrap());
    assert!(store.pin_fingerprint("signing", "a").unwrap());
    assert!(store.pin_fingerprint("pseudonym", "b").unwrap());
}

#[test]
fn a_second_handle_sees_tenants_keys_and_revocations() {
    let (_folder, path) = scratch();
    let (server, command) = (open(&path).unwrap(), open(&path).unwrap());
    assert_eq!(command.ensure_tenant("default").unwrap(), Tenant::DEFAULT);
    let acme = command.ensure_tenant("acme").unwrap();
    assert_eq!(server.ensure_tenant("acme").unwrap(), acme);
    assert_eq!(server.tenants().unwrap(), [(Tenant(0), "default".into()), (Tenant(1), "acme".into())]);

    assert_eq!([1, 2].map(|byte| command.add_key(key(acme, byte)).unwrap()), [1, 2]);
    assert!(command.add_key(key(Tenant(7), 3)).is_err(), "no such tenant");
    assert_eq!([(2, 5), (2, 6), (3, 7)].map(|(id, now)| command.revoke_key(id, now).unwrap()), [true, false, false]);
    let keys = server.keys().unwrap();
    assert_eq!(keys.iter().map(|key| key.revoked).collect::<Vec<_>>(), [None, Some(5)]);
    assert_eq!((keys[1].tenant_name.as_str(), keys[1].role, keys[1].hash), ("acme", Role::Auditor, [2; 32]));
}

#[test]
fn several_may_create_the_file_at_once() {
    let (_folder, path) = scratch();
    std::thread::scope(|scope| {
        for byte in 0..4 {
            let path = &path;
            scope.spawn(move || open(path).unwrap().add_key(key(Tenant::DEFAULT, byte)).unwrap());
        }
    });
    assert_eq!(open(&path).unwrap().keys().unwrap().len(), 4);
}

#[test]
fn a_newer_schema_is_refused_by_name() {
    let (_folder, path) = scratch();
    open(&path).unwrap().execute("UPDATE schemas SET version = 999", &[]).unwrap();
    let error = open(&path).err().unwrap();
    assert!(matches!(error, Error::NewerSchema { found: 999, .. }));
    assert!(error.to_string().contains("control.sqlite"));
}

#[cfg(unix)]
#[test]
fn files_are_private_and_only_one_outlasts_the_handle() {
    use std::os::unix::fs::PermissionsExt;
    let (folder, path) = scratch();
    let modes = || -> Vec<u32> {
        let files = folder.path().read_dir().unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().permissions().mode() & 0o777).collect()
    };
    let store = open(&path).unwrap();
    assert_eq!(modes(), [0o600; 3]);
    drop(store);
    assert_eq!(modes(), [0o600]);
}

#[test]
fn a_writer_that_is_behind_changes_nothing() {
    let (_folder, path) = scratch();
    let (store, tenant) = (open(&path).unwrap(), Tenant::DEFAULT);
    store.create_log(tenant, "first", [1; 32]).unwrap();
    store.create_log(tenant, "second", [2; 32]).unwrap();
    let append = |tag| Append { positions: 0..1, tags: vec![(tag, 0)], ..Append::default() };
    assert_eq!([7, 8].map(|tag| store.append_to_log(tenant, &append(tag)).unwrap()), [true, false]);
    assert_eq!([7, 8].map(|tag| store.tagged_entries(tenant, &[tag]).unwrap().len()), [1, 0]);
    assert_eq!([3, 4].map(|new| store.replace_log_key(tenant, [1; 32], [new; 32], "[]").unwrap()), [true, false]);
    let head = store.log_head(tenant).unwrap().unwrap();
    assert_eq!((head.name.as_str(), head.key_seed, head.size), ("first", [3; 32], 1));
}

#[test]
fn an_append_that_fails_part_way_leaves_nothing() {
    let (_folder, path) = scratch();
    let (store, tenant) = (open(&path).unwrap(), Tenant::DEFAULT);
    store.create_log(tenant, "log", [1; 32]).unwrap();
    let chunk = Chunk { number: 0, earliest: 1, latest: 2, leaves: vec![Hash([5; 32])], bodies: Default::default() };
    let twice = vec![(Node { level: 6, index: 0 }, Hash([6; 32])); 2];
    let append = Append { positions: 0..1, chunks: vec![chunk], nodes: twice, ..Append::default() };
    assert!(store.append_to_log(tenant, &append).is_err());
    assert_eq!((store.log_head(tenant).unwrap().unwrap().size, store.log_chunk(tenant, 0).unwrap()), (0, None));
}

#[test]
fn documents_are_found_by_key_paged_and_replaced_only_if_unchanged() {
    let (_folder, path) = scratch();
    let (store, tenant, kind) = (open(&path).unwrap(), Tenant::DEFAULT, Kind::Stop);
    let add = |key| store.add_document(tenant, kind, key, true, &|id, last| format!("{id}<{}", last.unwrap_or("")));
    let ids = [Some("a"), None, Some("a"), Some("b")].map(|key| add(key).unwrap());
    assert_eq!(ids, [Some(1), Some(2), None, Some(3)]);
    let read = |which| store.documents(tenant, kind, which).unwrap();
    assert_eq!(read(Which::Key("b")), ["3<2<1<"]);
    assert_eq!(read(Which::Before { id: 3, limit: 1 }), ["2<1<"]);
    assert_eq!(read(Which::After { id: 0, limit: 2 }), ["1<", "2<1<"]);
    let replace = |new| store.replace_document(tenant, kind, 1, "1<", false, new).unwrap();
    assert_eq!(["x", "y"].map(replace), [true, false]);
    assert_eq!((read(Which::Key("a")), read(Which::Open).len()), (vec!["x".to_owned()], 2));
    assert_eq!(store.remove_documents_before(tenant, kind, 3).unwrap(), 2);
}

#[test]
fn scrubbing_leaves_no_byte_of_a_removed_document() {
    let (folder, path) = scratch();
    let (store, tenant) = (open(&path).unwrap(), Tenant::DEFAULT);
    store.put_document(tenant, Kind::Stop, 1, true, &"canary".repeat(5000)).unwrap();
    store.remove_document(tenant, Kind::Stop, 1).unwrap();
    let is_on_disk = || {
        let mut files = folder.path().read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
        files.any(|bytes| bytes.windows(6).any(|window| window == b"canary"))
    };
    assert!(is_on_disk());
    store.scrub(&["documents"]).unwrap();
    assert!(!is_on_disk());
}

#[test]
fn scrubbing_one_table_leaves_no_copy_of_rows_that_moved_between_its_pages() {
    let (folder, path) = scratch();
    let (store, tenant) = (open(&path).unwrap(), Tenant::DEFAULT);
    let body = |id: u64| [" canary ", " stays "][(id % 2) as usize].repeat(1 + (id * 37 % 50) as usize);
    for id in (0..400).map(|n| n * 151 % 400) {
        store.add_document(tenant, Kind::Stop, Some(&format!("{}{id}", body(id))), true, &|_, _| body(id)).unwrap();
    }
    crate::database::Sql::script(&store, "DELETE FROM documents WHERE body LIKE '%canary%'").unwrap();
    let staying = store.documents(tenant, Kind::Stop, Which::Open).unwrap();
    store.scrub_only(&["documents"]).unwrap();
    for bytes in folder.path().read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap()) {
        assert!(!bytes.windows(6).any(|window| window == b"canary"));
    }
    assert_eq!((staying.len(), store.documents(tenant, Kind::Stop, Which::Open).unwrap()), (200, staying));
}
