//! The ways in which an operation fails. Each door maps them to its own codes.

use runfacts_intake::Refusal;
use runfacts_store::{control, telemetry};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message is for the caller, and never quotes telemetry.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request cannot be understood.
    #[error("{0}")]
    BadRequest(String),
    /// It is understood, and a value in it is not acceptable.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}")]
    Unauthenticated(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    /// Too many have failed lately.
    #[error("{0}")]
    Throttled(String),
    /// The same request may succeed later.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Internal(String),
    /// The server cannot start.
    #[error("{0}")]
    Setup(String),
}

impl Error {
    pub(crate) fn setup(cause: impl ToString) -> Self {
        Self::Setup(cause.to_string())
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let message = refusal.to_string();
        match refusal {
            Refusal::Malformed(_) | Refusal::TooDeep => Self::BadRequest(message),
            Refusal::TooLarge | Refusal::TooManyRecords => Self::TooLarge(message),
            Refusal::InvalidEvent { .. } => Self::Invalid(message),
        }
    }
}

impl From<telemetry::Error> for Error {
    fn from(error: telemetry::Error) -> Self {
        match error {
            telemetry::Error::Unavailable(problem) => Self::Unavailable(problem),
            _ => Self::Internal(error.to_string()),
        }
    }
}

impl From<control::Error> for Error {
    fn from(error: control::Error) -> Self {
        if error.may_pass() { Self::Unavailable(error.to_string()) } else { Self::Internal(error.to_string()) }
    }
}

/// For work in the background, which a panic must not end for good.
pub(crate) fn surviving_bugs<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    outcome.unwrap_or_else(|_| Err(Error::Internal("this is a bug in runfacts".into())))
}
