//! Named questions about the population of runs.
//!
//! | Module | Job |
//! |---|---|
//! | `question`, `catalogue` | Each question, declared once as data |
//! | `plan` | Its figures as the measures of one scan |
//! | `keys`, `rows` | The groups of an answer |
//! | `listing` | The filter that lists what is behind each figure |

mod catalogue;
mod keys;
mod listing;
mod plan;
mod question;
mod rows;
pub mod schema;

use runfacts_model::Nanos;
use runfacts_model::query::{Items, Selection};
use serde::Serialize;

use self::keys::Key;
use self::listing::Listing;
use self::plan::Plan;
use self::question::Question;
pub use self::question::{Definition, Description, Unit};
use self::rows::Asking;
pub use self::rows::Breakdown;
use crate::access::Permission;
use crate::read::{Params, periods};
use crate::{Caller, Error, Result, Service};

const DEFAULT_LIMIT: usize = 50;

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Catalogue {
    pub questions: Vec<Description>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
#[schemars(rename = "QuestionAnswer")]
pub struct Answer {
    #[serde(flatten)]
    pub question: Description,
    pub breakdowns: Vec<Breakdown>,
}

pub fn catalogue() -> Catalogue {
    Catalogue { questions: catalogue::all().map(Question::describe).collect() }
}

fn named(name: &str) -> Result<&'static Question> {
    let name = name.trim().replace('_', "-");
    catalogue::all().find(|question| question.name.eq_ignore_ascii_case(&name)).ok_or_else(|| {
        let names: Vec<&str> = catalogue::all().map(|question| question.name).collect();
        Error::NotFound(format!("no question has this name. The questions are {}", names.join(", ")))
    })
}

impl Service {
    pub fn questions(&self, caller: &Caller) -> Result<Catalogue> {
        caller.may(Permission::Read).map(|_| catalogue())
    }

    /// Takes `group_by`, `every`, `limit`, `from`, `to` and the filters of the question's list.
    pub fn answer(&self, caller: &Caller, name: &str, mut params: Params) -> Result<Answer> {
        let (tenant, question) = (caller.may(Permission::Read)?, named(name)?);
        let groupings = groupings(question, params.take_all("group_by"))?;
        let every = periods::take_length(&mut params)?;
        let limit = params.take_limit()?.unwrap_or(DEFAULT_LIMIT);

        let mut selection = self.selection(caller, question.items, params.clone())?;
        selection.conditions.extend(self.conditions(tenant, question.items, Params::written(question.filter))?);
        if let Some(period) = every {
            self.check_periods(&selection, period)?;
        }
        params.0.retain(|(name, _)| name != "from" && name != "to");
        let listing = Listing::new(question, selection.time.clone(), &params);

        let plan = Plan::new(self, tenant, question)?;
        let mut all_runs = Selection { time: selection.time.clone(), ..Selection::all(tenant, Items::RUNS) };
        if !plan.run_measures.is_empty() {
            params.0.retain(|(name, _)| listing::list_of(question.items, name) != Some(question.items));
            all_runs.conditions = self.conditions(tenant, Items::RUNS, params)?;
        }
        let asking = Asking { plan, selection, all_runs, listing, every, limit };
        let breakdowns = groupings.iter().map(|keys| asking.breakdown(self, keys)).collect::<Result<_>>()?;
        Ok(Answer { question: question.describe(), breakdowns })
    }

    /// A range that is open or wide is judged by what is in it.
    fn check_periods(&self, selection: &Selection, period: Nanos) -> Result<()> {
        periods::check((selection.time.start, selection.time.end), period)
            .or_else(|_| self.first_and_last(selection)?.map_or(Ok(()), |ends| periods::check(ends, period)))
    }
}

/// The caller's grouping, or else the question's own.
fn groupings(question: &Question, asked: Vec<String>) -> Result<Vec<Vec<Key>>> {
    let keys = |more: &[&str]| {
        let mut names = question.always_by.to_vec();
        for name in more.iter().filter(|name| **name != "none") {
            names.extend((!names.contains(name)).then_some(*name));
        }
        names.into_iter().map(|name| Key::named(question.items, name)).collect()
    };
    match &asked.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => question.by.iter().map(|by| keys(by)).collect(),
        asked => Ok(vec![keys(asked)?]),
    }
}
