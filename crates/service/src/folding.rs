//! Folds some homes together with every home that their links lead to. The worker and look-ups by id both use this.

use foldhash::{HashMap, HashSet};
use runfacts_fold::{Folded, Group};
use runfacts_model::limits::LINKED_RUNS;
use runfacts_model::{Batch, Home, Link, Tenant, TraceId};

use crate::{Result, Service};

/// Records to fold that are not stored.
#[derive(Default)]
struct Edits<'a> {
    records: HashMap<TraceId, &'a Batch>,
    /// They stand instead of their homes' own, and not beside them.
    replace: bool,
}

impl Service {
    /// Starts from the homes `ids` and from those that offer `links`.
    pub(crate) fn fold<T>(
        &self,
        tenant: Tenant,
        ids: &[TraceId],
        links: &[Link],
        take: impl FnOnce(Folded<'_>) -> T,
    ) -> Result<T> {
        self.fold_edited(tenant, ids, links, &Edits::default(), &mut HashSet::default(), take)
    }

    /// One of many folds in a turn. A link that one finds `too_wide` is not followed again by the next.
    pub(crate) fn fold_portion<T>(
        &self,
        tenant: Tenant,
        ids: &[TraceId],
        too_wide: &mut HashSet<Link>,
        take: impl FnOnce(Folded<'_>) -> T,
    ) -> Result<T> {
        self.fold_edited(tenant, ids, &[], &Edits::default(), too_wide, take)
    }

    /// As if some homes had more records than they have.
    pub(crate) fn fold_with<T>(
        &self,
        tenant: Tenant,
        ids: &[TraceId],
        links: &[Link],
        added: &HashMap<TraceId, &Batch>,
        take: impl FnOnce(Folded<'_>) -> T,
    ) -> Result<T> {
        let edits = Edits { records: added.clone(), replace: false };
        self.fold_edited(tenant, ids, links, &edits, &mut HashSet::default(), take)
    }

    /// As if some homes had these records and no others.
    pub(crate) fn fold_instead<T>(
        &self,
        tenant: Tenant,
        ids: &[TraceId],
        records: &HashMap<TraceId, Batch>,
        take: impl FnOnce(Folded<'_>) -> T,
    ) -> Result<T> {
        let edits = Edits { records: records.iter().map(|(id, batch)| (*id, batch)).collect(), replace: true };
        self.fold_edited(tenant, ids, &[], &edits, &mut HashSet::default(), take)
    }

    fn fold_edited<T>(
        &self,
        tenant: Tenant,
        ids: &[TraceId],
        links: &[Link],
        edits: &Edits<'_>,
        too_wide: &mut HashSet<Link>,
        take: impl FnOnce(Folded<'_>) -> T,
    ) -> Result<T> {
        let now = self.now();
        let mut search =
            Search { service: self, tenant, known: HashSet::default(), followed: too_wide.clone(), too_wide };
        let mut unloaded = search.unknown(ids.iter().copied());
        unloaded.extend(search.follow(links.iter().copied(), true)?);
        let mut loaded = Vec::new();
        loop {
            loaded.push(self.telemetry.records(&unloaded)?);
            // What a home seeks can depend on the others, so the group is made anew. Few need a second round.
            let mut homes: Vec<_> = loaded.iter().flat_map(|records| records.by_home()).collect();
            for (home, records) in &mut homes {
                if edits.replace && edits.records.contains_key(&home.id) {
                    records.clear();
                }
                records.extend(edits.records.get(&home.id).into_iter().flat_map(|batch| batch.iter()));
            }
            let group = Group::new(homes, &self.settings);
            unloaded = search.follow(group.seeks(), false)?;
            if unloaded.is_empty() {
                self.worker.note_too_wide(tenant, search.too_wide);
                return Ok(take(group.fold(search.too_wide, now)));
            }
        }
    }
}

struct Search<'a> {
    service: &'a Service,
    tenant: Tenant,
    known: HashSet<TraceId>,
    followed: HashSet<Link>,
    too_wide: &'a mut HashSet<Link>,
}

impl Search<'_> {
    fn unknown(&mut self, ids: impl Iterator<Item = TraceId>) -> Vec<Home> {
        ids.filter(|id| self.known.insert(*id)).map(|id| Home { tenant: self.tenant, id }).collect()
    }

    /// The new homes that the links lead to. A link that was `asked_for` by name leads to some even if it is too wide.
    fn follow(&mut self, links: impl Iterator<Item = Link>, asked_for: bool) -> Result<Vec<Home>> {
        let links: Vec<Link> = links.filter(|link| self.followed.insert(*link)).collect();
        let mut offers = self.service.telemetry.linked(self.tenant, &links, LINKED_RUNS)?;
        if offers.len() > LINKED_RUNS {
            offers.sort_unstable();
            offers.dedup();
            let mut counts: HashMap<Link, usize> = HashMap::default();
            offers.retain(|(link, _)| {
                let count = counts.entry(*link).or_default();
                *count += 1;
                *count <= LINKED_RUNS
            });
            self.too_wide.extend(counts.into_iter().filter(|(_, count)| *count > LINKED_RUNS).map(|(link, _)| link));
            offers.retain(|(link, _)| asked_for || !self.too_wide.contains(link));
        }
        Ok(self.unknown(offers.into_iter().map(|(_, id)| id)))
    }
}
