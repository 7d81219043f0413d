//! Two cohorts, two runs, and the releases that are worth comparing.

mod cohorts;
mod releases;
mod runs;

pub use cohorts::page as cohorts;
pub use releases::page as releases;
use runfacts_wording::compare::SIDES;
pub use runs::page as runs;

/// The two sides, as a table's titles.
const TITLES: [&str; 2] = ["BASELINE", "CANDIDATE"];
