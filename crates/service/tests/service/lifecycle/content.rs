//! Captured content expires, is held and erased with its run, and is in no backup.

use runfacts_model::time::{DAY, HOUR};
use runfacts_service::lifecycle::backup;

use super::*;
use crate::content::say;

#[test]
fn content_expires_first_unless_it_is_held_and_goes_with_an_erased_run() {
    let world = World::embedded("");
    world.grant(json!({"expires": "7d"}));
    let values = ["expired", "held", "erased"].map(|run| {
        say(&world, run, "Zebra");
        world.stored_value(run)
    });
    let on_disk =
        |folder: &Path| values.each_ref().map(|value| memchr::memmem::find(&decoded(folder), value).is_some());
    let folder = tempfile::tempdir().unwrap();
    backup::backup(world.folder.path(), folder.path(), 0).unwrap();
    assert_eq!(on_disk(folder.path()), [false; 3]);

    world.hold(json!({"task": trace("held")}));
    assert_eq!(world.erase(json!({"run": "erased"})).removed.content_values, 1);
    say(&world, "erased", "Zebra");
    world.after(3 * DAY - HOUR);
    assert_eq!(on_disk(world.folder.path()), [true, true, false]);
    world.after(2 * HOUR);
    assert_eq!(on_disk(world.folder.path()), [false, true, false]);
    assert_eq!([world.texts("expired"), world.texts("held")], [json!([]), json!(["Zebra"])]);
    assert_eq!(world.service.retention(&world.admin).unwrap().last_applied.unwrap().removed.content_values, 1);
}
