//! Folds some homes together with every home that their links lead to. The worker and look-ups by id both use this.

use foldhash::{HashMap, HashSet};
use runfacts_fold::{Folded, Group};
use runfacts_model::limits::LINKED_RUNS;
use runfacts_model::{Batch, Home, Link, Tenant, TraceId};

use crate::{Result, Service};

impl Service {
    /// Starts from the homes `ids` and from those that offer `links`.
    pub(crate) fn fold<T>(
        &self,
        tenant: Tenant,
        ids: &[TraceId],
        links: &[Link],
        take: impl FnOnce(Folded<'_>) -> T,
    ) -> Result<T> {
        self.fold_with(tenant, ids, links, &HashMap::default(), take)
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
        self.fold_edited(tenant, ids, links, added, false, take)
    }

    /// As if some homes had these records and no others.
    pub(crate) fn fold_instead<T>(
        &self,
        tenant: Tenant,
        ids: &[TraceId],
        records: &HashMap<TraceId, Batch>,
        take: impl FnOnce(Folded<'_>) -> T,
    ) -> Result<T> {
        self.fold_edited(tenant, ids, &[], &records.iter().map(|(id, batch)| (*id, batch)).collect(), true, take)
    }

    fn fold_edited<T>(
        &self,
        tenant: Tenant,
        ids: &[TraceId],
        links: &[Link],
        added: &HashMap<TraceId, &Batch>,
        replaces: bool,
        take: impl FnOnce(Folded<'_>) -> T,
    ) -> Result<T> {
        let now = self.now();
        let mut search = Search {
            service: self,
            tenant,
            known: HashSet::default(),
            followed: HashSet::default(),
            too_wide: HashSet::default(),
        };
        let mut unloaded = search.unknown(ids.iter().copied());
        unloaded.extend(search.follow(links.iter().copied(), true)?);
        let mut loaded = Vec::new();
        loop {
            loaded.push(self.telemetry.records(&unloaded)?);
            // What a home seeks can depend on the others, so the group is made anew. Few need a second round.
            let mut homes: Vec<_> = loaded.iter().flat_map(|records| records.by_home()).collect();
            for (home, records) in &mut homes {
                if replaces && added.contains_key(&home.id) {
                    records.clear();
                }
                records.extend(added.get(&home.id).into_iter().flat_map(|batch| batch.iter()));
            }
            let group = Group::new(homes, &self.settings);
            unloaded = search.follow(group.seeks(), false)?;
            if unloaded.is_empty() {
                self.worker.note_too_wide(tenant, &search.too_wide);
                return Ok(take(group.fold(&search.too_wide, now)));
            }
        }
    }
}

struct Search<'a> {
    service: &'a Service,
    tenant: Tenant,
    known: HashSet<TraceId>,
    followed: HashSet<Link>,
    too_wide: HashSet<Link>,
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
