//! What runs that have since been removed added to the counters. Without it, a store that retention holds at a steady
//! size would show a rate of zero.

use std::collections::BTreeMap;

use runfacts_model::Tenant;
use runfacts_model::query::{Condition, Items, Selection};
use runfacts_store::control::documents::{Kind, Which};
use serde::{Deserialize, Serialize};

use super::exposition::Shape;
use super::instruments::{self, Instruments};
use super::series::LabelSet;
use crate::documents::Document;
use crate::{Result, Service};

/// A tenant has one. Its keys are the prefixes of the instruments' items.
#[derive(Default, Serialize, Deserialize)]
pub struct Retired(BTreeMap<String, Vec<LabelSet>>);

impl Document for Retired {
    const KIND: Kind = Kind::Retired;

    fn id(&self) -> u64 {
        1
    }
}

impl Retired {
    pub fn take(&mut self, instruments: &Instruments) -> Vec<LabelSet> {
        self.0.remove(instruments.items.prefix).unwrap_or_default()
    }
}

impl Service {
    /// Hides the homes in the store, and keeps their part of the counters. The caller has the fold's turn.
    pub fn hide_homes(&self, homes: &Selection) -> Result<()> {
        let (tenant, mut retired) = (homes.tenant, self.retired(homes.tenant)?);
        let (mut admitted, mut has_grown) = (self.health.scrapes.admitted(tenant), false);
        let mut conditions = homes.conditions.clone();
        conditions.push(Condition::Within(Items::HOMES.time, homes.time.clone()));
        for instruments in instruments::ALL {
            let selection = Selection { conditions: conditions.clone(), ..Selection::all(tenant, instruments.items) };
            let groups = self.label_groups(instruments, selection)?;
            has_grown |= !groups.is_empty();
            let mut sets = admitted.capped(instruments, groups, retired.take(instruments));
            for (name, ..) in instruments.figures.iter().filter(|(_, figure, _)| figure.shape() == Shape::Gauge) {
                sets.iter_mut().for_each(|set| _ = set.values.remove(*name));
            }
            retired.0.insert(instruments.items.prefix.into(), sets);
        }
        // In this order a scrape between the two finds too little, which it makes up for, and never too much.
        self.telemetry.hide(homes)?;
        if has_grown { self.save(tenant, &retired, false) } else { Ok(()) }
    }

    pub(super) fn retired(&self, tenant: Tenant) -> Result<Retired> {
        Ok(self.load(tenant, Which::Newest(1))?.pop().unwrap_or_default())
    }
}
