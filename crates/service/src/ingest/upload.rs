//! A request's body while it arrives and is decoded, and the limit on all those together.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use runfacts_intake::content::Harvest;
use runfacts_intake::wire::compression::Compression;
use runfacts_intake::{Intake, Report};
use runfacts_model::limits::{BYTES_IN_FLIGHT, REQUEST_BYTES, RESERVE_IN_FLIGHT};
use runfacts_model::{Batch, BatchBuilder};

use super::Payload;
use crate::quotas::Quota;
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct InFlight(Arc<AtomicUsize>);

impl InFlight {
    /// A relay has no tenants.
    pub fn begin(&self, quota: Option<Arc<Quota>>) -> Upload {
        Upload { bytes: Vec::new(), compression: None, share: Share { all: self.0.clone(), quota, bytes: 0 } }
    }

    pub fn bytes(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

/// A request's body, with its share of the limit on bytes in flight.
pub struct Upload {
    pub bytes: Vec<u8>,
    pub compression: Option<Compression>,
    share: Share,
}

pub(crate) struct Share {
    all: Arc<AtomicUsize>,
    quota: Option<Arc<Quota>>,
    pub bytes: usize,
}

impl Share {
    fn grow(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        let add = |count: &AtomicUsize| count.fetch_add(bytes, Ordering::Relaxed) + bytes;
        // The reserve is for tenants that hold little, so one that fills the limit shuts out only itself.
        let holds_little = self.quota.as_ref().is_some_and(|quota| add(&quota.in_flight) <= REQUEST_BYTES);
        if add(&self.all) > BYTES_IN_FLIGHT + if holds_little { RESERVE_IN_FLIGHT } else { 0 } {
            return Err(Error::Unavailable(format!(
                "the server is at its limit of {} MiB of requests in flight; retry",
                BYTES_IN_FLIGHT >> 20
            )));
        }
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.all.fetch_sub(self.bytes, Ordering::Relaxed);
        self.quota.iter().for_each(|quota| _ = quota.in_flight.fetch_sub(self.bytes, Ordering::Relaxed));
    }
}

impl Upload {
    /// Only what has arrived counts, so that a slow sender holds up nobody.
    pub fn extend(&mut self, piece: &[u8]) -> Result<()> {
        self.share.grow(piece.len())?;
        self.bytes.extend_from_slice(piece);
        Ok(())
    }

    /// The share lasts for as long as the records are held.
    pub(crate) fn read(
        self,
        intake: &Intake,
        payload: Payload,
        builder: BatchBuilder,
        harvest: Option<&mut Harvest>,
    ) -> Result<(Batch, Report, Share)> {
        let Self { mut bytes, compression, mut share } = self;
        if let Some(compression) = compression {
            bytes = compression.decompress(&bytes, |grown| share.grow(grown))?;
        }
        let (batch, report) = match payload {
            Payload::Otlp(signal, encoding) => intake.otlp_with(signal, encoding, &bytes, builder, harvest)?,
            Payload::Events => intake.events_with(&bytes, builder, harvest)?,
        };
        Ok((batch, report, share))
    }
}
