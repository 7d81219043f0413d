//! What the audit log records. `docs/security.md` lists the same for users.

use runfacts_evidence::trail;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Act {
    KeyCreated,
    KeyRotated,
    KeyRevoked,
    RelayKeyRead,
    SignedIn,
    SignedOut,
    PolicyChanged,

    Labelled,
    Settled,
    Silenced,
    SilenceLifted,
    StopRequested,
    StopLifted,

    EvidenceRead,
    EvidenceExported,
    EvidenceKeyRotated,
    Export,
    ReviewDecided,

    GrantCreated,
    GrantRevoked,
    GrantExpired,
    ContentRead,
    PrivacyScan,
    PrivacyTest,

    HoldPlaced,
    HoldReleased,
    ErasureRequested,
    ErasureCompleted,
    RetentionChanged,
    RetentionApplied,
    Backup,
    Restore,
    AuditTrimmed,
    AuditAnonymised,
}

impl Act {
    /// A subject, a dot, and what happened to it. A list can be narrowed to either the whole or the subject.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::KeyCreated => "key.created",
            Self::KeyRotated => "key.rotated",
            Self::KeyRevoked => "key.revoked",
            Self::RelayKeyRead => "key.read_for_relay",
            Self::SignedIn => "session.started",
            Self::SignedOut => "session.ended",
            Self::PolicyChanged => "policy.changed",

            Self::Labelled => "run.labelled",
            Self::Settled => "action.settled",
            Self::Silenced => "silence.created",
            Self::SilenceLifted => "silence.lifted",
            Self::StopRequested => "stop.requested",
            Self::StopLifted => "stop.lifted",

            Self::EvidenceRead => "evidence.read",
            Self::EvidenceExported => "evidence.exported",
            Self::EvidenceKeyRotated => "evidence.key_rotated",
            Self::Export => "data.exported",
            Self::ReviewDecided => "review.decided",

            Self::GrantCreated => "grant.created",
            Self::GrantRevoked => "grant.revoked",
            Self::GrantExpired => "grant.expired",
            Self::ContentRead => "content.read",
            Self::PrivacyScan => "privacy.scanned",
            Self::PrivacyTest => "privacy.tested",

            Self::HoldPlaced => "hold.placed",
            Self::HoldReleased => "hold.released",
            Self::ErasureRequested => "erasure.requested",
            Self::ErasureCompleted => "erasure.completed",
            Self::RetentionChanged => "retention.changed",
            Self::RetentionApplied => "retention.applied",
            Self::Backup => "backup.made",
            Self::Restore => "backup.restored",
            Self::AuditTrimmed => trail::TRIMMED,
            Self::AuditAnonymised => trail::ANONYMISED,
        }
    }
}
