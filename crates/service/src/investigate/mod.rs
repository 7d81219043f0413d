//! What someone on call asks first. `docs/investigating.md` describes each answer.
//!
//! | File | Job |
//! |---|---|
//! | `search` | What an id names |
//! | `attention`, `trend`, `overview` | What needs a person now, and how things have been going |
//! | `walk`, `map` | The newest runs step by step, and which tools and agents follow which |
//! | `drill`, `lacks` | One task's incident drill, and the answers that its telemetry cannot give |
//! | `changes` | Runs as they come and change |

mod attention;
mod changes;
mod drill;
mod lacks;
mod map;
mod overview;
mod search;
mod trend;
mod walk;

pub use attention::{Attention, Concern};
pub use changes::Changes;
pub(crate) use changes::Stamps;
pub use drill::Drill;
pub use map::{Edge, Map, Node};
pub use overview::Overview;
pub use search::{Found, Match, Named};
pub use trend::{Figures, Period, Trend};
pub(crate) use walk::Walked;
