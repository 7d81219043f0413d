//! The filters of each list, for those who describe them to users.

use runfacts_model::Class;
use runfacts_model::query::Items;

use super::dimensions;
use super::filters::{OLDER_THAN, flags_of};

#[derive(Debug, Clone, Copy)]
pub struct Filter {
    pub name: &'static str,
    /// [`Class::Time`] takes an age.
    pub class: Class,
}

/// Each name once.
pub fn filters(items: Items) -> Vec<Filter> {
    let named = dimensions::of(items).map(|dimension| (dimension.name, dimension.class));
    let flags = flags_of(items).map(|(name, ..)| (*name, Class::Flag));
    let mut filters: Vec<Filter> = Vec::new();
    for (name, class) in named.chain(flags).chain([(OLDER_THAN, Class::Time)]) {
        if filters.iter().all(|known| known.name != name) {
            filters.push(Filter { name, class });
        }
    }
    filters
}

/// What totals can be grouped by.
pub fn groupings(items: Items) -> Vec<&'static str> {
    let mut names: Vec<_> = dimensions::for_grouping(items).map(|dimension| dimension.name).collect();
    names.sort_unstable();
    names.dedup();
    names
}
