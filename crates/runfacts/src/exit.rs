//! Exit codes that scripts can rely on. `docs/reference/cli.md` lists them.

use std::process::ExitCode;

/// 3 is the release gate's, for too few runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Failed = 1,
    /// The flags are wrong, or the server does not accept a value of theirs.
    Usage = 2,
    NotFound = 4,
    /// There is no valid key, or its role does not allow it.
    Refused = 5,
    /// The same command may succeed later.
    Unreachable = 6,
}

#[derive(Debug)]
struct Failure(Exit, String);

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.1)
    }
}

impl std::error::Error for Failure {}

impl Exit {
    pub fn of_status(status: u16) -> Self {
        match status {
            400 | 413 | 422 => Self::Usage,
            401 | 403 => Self::Refused,
            404 => Self::NotFound,
            429 | 502..=504 => Self::Unreachable,
            _ => Self::Failed,
        }
    }

    pub fn of(error: &anyhow::Error) -> Self {
        match (error.downcast_ref(), error.downcast_ref()) {
            (Some(Failure(exit, _)), _) => *exit,
            (_, Some(ureq::Error::BadUri(_) | ureq::Error::Http(_))) => Self::Usage,
            (_, Some(_)) => Self::Unreachable,
            _ => Self::Failed,
        }
    }

    pub fn because(self, message: impl Into<String>) -> anyhow::Error {
        Failure(self, message.into()).into()
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
