//! The person or the task that a hold or an erasure is about: from what an admin typed to the homes that name it.

use runfacts_model::query::Condition;
use runfacts_model::{Class, Tenant, Text, TraceId, privacy};

use super::counts::with_id;
use crate::{Error, Result, Service};

impl Service {
    /// What is stored for a name that an admin typed. A pseudonym that was pasted from an answer stays as it is.
    pub(super) fn named(&self, tenant: Tenant, class: Class, field: &str, typed: &str) -> Result<Text> {
        match typed.trim() {
            "" => Err(Error::Invalid(format!("`{field}` is empty"))),
            typed if typed.starts_with("p_") && privacy::is_stand_in(typed) => Ok(typed.into()),
            typed => Ok(self.as_stored(tenant, class, typed)),
        }
    }
}

/// It outlives any erasure, so it must be an id and not a name, an address or a sentence.
pub(super) fn reference(typed: Option<&str>) -> Result<Option<Text>> {
    let problem = || Error::Invalid("`reference` must be an id that names nobody, such as CASE-1042".into());
    typed
        .map(|typed| privacy::as_is(Class::Id, typed.trim().as_bytes()).map(Text::from).ok_or_else(problem))
        .transpose()
}

/// The homes that name a person, as an actor or otherwise.
pub(crate) fn naming_person(person: &Text) -> Condition {
    Condition::Any(["run.actor", "stored.names"].map(|column| Condition::Text(column, vec![person.clone()])).into())
}

/// The runs of a task, and the homes that have records for them. A run without a task id is its own task.
pub(super) fn naming_task(task: &Text) -> Condition {
    let own = TraceId::from_name(task);
    Condition::Any(vec![
        Condition::Text("run.task_id", vec![task.clone()]),
        with_id([own]),
        Condition::Text("stored.names", vec![task.clone(), own.to_string().into()]),
    ])
}
