//! The pages: HTML and SVG rendered here, one stylesheet, and a little script. `docs/pages.md` describes them.
//!
//! A page asks the service what the API would, and holds no logic. No markup has a `style` or an inline script,
//! which the content security policy forbids.
//!
//! | Module | Job |
//! |---|---|
//! | `visit`, `address` | A request for a page, and addresses |
//! | `layout`, `assets` | What is around every page |
//! | `failure` | What is shown instead of one |
//! | `ui` | The parts that pages are made of |
//! | `parts` | Larger parts that know the answers: lists, charts, filters, an action's steps |
//! | `views` | The pages, and their routes |

mod address;
mod assets;
mod failure;
pub(crate) mod layout;
mod parts;
pub(crate) mod ui;
mod views;
mod visit;

pub(crate) use self::failure::{confirmation, refusal};
use crate::routes::Route;

pub fn routes() -> Vec<Route> {
    views::routes().into_iter().chain([assets::route()]).collect()
}
