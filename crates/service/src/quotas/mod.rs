//! Limits for each tenant.

mod allowance;

pub(crate) use allowance::Allowance;
