//! The closed sets of words: what senders may say, and what the fold concludes.

/// Declares an enum whose variants are fixed words. Parsing ignores letter case.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $name { $($(#[$variant_doc])* #[serde(rename = $word)] $variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
            pub const WORDS: &[&str] = &[$($word),+];

            pub fn as_str(self) -> &'static str {
                Self::WORDS[self as usize]
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::vocabulary::UnknownWord;

            fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
                let found = Self::WORDS.iter().position(|word| word.eq_ignore_ascii_case(text));
                found.map(|index| Self::ALL[index]).ok_or($crate::vocabulary::UnknownWord(Self::WORDS))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(crate) use words;

#[derive(Debug, thiserror::Error)]
#[error("must be one of {}", .0.join(", "))]
pub struct UnknownWord(pub &'static [&'static str]);

words! {
    /// What a record is. The log stores the position, so new kinds go at the end.
    Kind {
        /// The application's own span, or one of a library that is not about agents.
        Other = "other",
        Agent = "agent",
        Workflow = "workflow",
        Plan = "plan",
        Model = "model",
        Embedding = "embedding",
        Tool = "tool",
        Retrieval = "retrieval",
        Rerank = "rerank",
        Memory = "memory",
        Guardrail = "guardrail",
        Handoff = "handoff",
        Evaluator = "evaluator",
        /// An event of the registry.
        Event = "event",
        /// A link from the span `span` to another trace.
        Link = "link",
        /// A log record that describes a model call. It counts only where no span does.
        Inference = "inference",
        /// Stands where an invalid event was dropped.
        Refused = "refused",
        /// What sampling decided of a run, with the aggregate of the spans that it removed. No sender can make one.
        Sampling = "sampling",
    }
}

impl Kind {
    pub fn is_span(self) -> bool {
        self < Self::Event
    }

    pub fn is_model_call(self) -> bool {
        matches!(self, Self::Model | Self::Embedding)
    }

    pub fn is_agent(self) -> bool {
        matches!(self, Self::Agent | Self::Workflow)
    }
}

words! {
    /// OpenTelemetry's span kind, in the protocol's order.
    SpanKind {
        Unspecified = "unspecified", Internal = "internal", Server = "server", Client = "client",
        Producer = "producer", Consumer = "consumer",
    }
}

words! {
    /// How a framework marks a span whose work did not run its course.
    Disposition {
        /// It stopped to wait for a person.
        Paused = "paused",
        /// A person refused the tool call, so it never ran.
        Declined = "declined",
        /// The tool gave no result: a pause, unless the model went on without it.
        Unanswered = "unanswered",
    }
}

words! {
    /// A state that a run reports.
    State {
        Admitted = "ADMITTED", Planning = "PLANNING", WaitingModel = "WAITING_MODEL", WaitingTool = "WAITING_TOOL",
        WaitingApproval = "WAITING_APPROVAL", Runnable = "RUNNABLE", Completed = "COMPLETED", Failed = "FAILED",
        Canceled = "CANCELED", Expired = "EXPIRED",
    }
}

impl State {
    pub fn is_terminal(self) -> bool {
        self >= Self::Completed
    }
}

words! {
    /// Where a fact came from.
    Origin { Observed = "observed", Computed = "computed", Human = "human", Model = "model" }
}

words! {
    EffectClass {
        Read = "read", Propose = "propose", Write = "write", Send = "send", Purchase = "purchase", Delete = "delete",
    }
}

impl EffectClass {
    pub fn is_consequential(self) -> bool {
        self >= Self::Write
    }
}

words! {
    Decision { Allow = "allow", Deny = "deny", RequireApproval = "require_approval" }
}

words! {
    Approval { Requested = "requested", Granted = "granted", Denied = "denied", Expired = "expired" }
}

words! {
    /// How an attempt ended. `Error` asserts that nothing changed.
    AttemptResult { Ok = "ok", Error = "error", Timeout = "timeout", Unknown = "unknown", Deduplicated = "deduplicated" }
}

words! {
    Receipt { Confirmed = "confirmed", Failed = "failed", Reversed = "reversed" }
}

words! {
    /// What became of the task, in the business's eyes.
    Outcome {
        Completed = "completed", NeedsReview = "needs_review", Rejected = "rejected", Abandoned = "abandoned",
        Failed = "failed", Accepted = "accepted", Corrected = "corrected", Reversed = "reversed",
    }
}

words! {
    CheckpointStep { Written = "written", Resumed = "resumed" }
}

words! {
    Verdict { Pass = "pass", Flag = "flag", Block = "block", Error = "error" }
}

words! {
    /// What a person concluded about an incident.
    Incident {
        Corrected = "corrected", Retried = "retried", Escalated = "escalated", ExpectedBehaviour = "expected_behaviour",
        ProductDefect = "product_defect", ModelError = "model_error", ToolError = "tool_error",
        PolicyError = "policy_error",
    }
}

words! {
    /// What is known of an action's effect on the world.
    #[derive(Default)]
    Effect {
        Confirmed = "confirmed", Reversed = "reversed", Unconfirmed = "unconfirmed", InFlight = "in_flight",
        Unknown = "unknown", Failed = "failed", #[default] None = "none",
    }
}

words! {
    /// On whose word a fact rests.
    /// Weakest first. It comes from the sender's key and door, never from the payload.
    #[derive(Default)]
    Reporter { #[default] Agent = "agent", Human = "human", Authority = "authority" }
}

words! {
    /// Where an action stopped short of its effect.
    Stage {
        Validation = "validation", Policy = "policy", Approval = "approval", Execution = "execution",
        Confirmation = "confirmation",
    }
}

words! {
    /// A run's derived status.
    #[derive(Default)]
    Status {
        UnknownAfterSideEffect = "unknown_after_side_effect", Completed = "completed", Failed = "failed",
        Cancelled = "cancelled", TimedOut = "timed_out", Denied = "denied", Continued = "continued",
        AwaitingHuman = "awaiting_human", #[default] Running = "running", NoEndSeen = "no_end_seen",
    }
}

words! {
    /// Something that needs a person's attention.
    Finding {
        ExecutedDespiteDenial = "executed_despite_denial",
        ExecutedWithoutApproval = "executed_without_approval",
        RequestChanged = "request_changed",
        DuplicateEffect = "duplicate_effect",
        UnsafeRetry = "unsafe_retry",
        UnknownOutcome = "unknown_outcome",
        FalseCompletion = "false_completion",
        ToolLoop = "tool_loop",
        BudgetExceeded = "budget_exceeded",
        ResultAfterLeaseExpiry = "result_after_lease_expiry",
        HandoffLoop = "handoff_loop",
        ApprovalAbandoned = "approval_abandoned",
        RepeatedForbiddenProposals = "repeated_forbidden_proposals",
        CrossTenantDenial = "cross_tenant_denial",
        NoPolicyCheck = "no_policy_check",
    }
}

words! {
    /// Why a run's record may be incomplete.
    Gap {
        MissingRoot = "missing_root",
        MissingParent = "missing_parent",
        DroppedAttributes = "dropped_attributes",
        DroppedEvents = "dropped_events",
        SampledUpstream = "sampled_upstream",
        SpanLimit = "span_limit",
        LinkLimit = "link_limit",
        StepLimit = "step_limit",
        InvalidEvent = "invalid_event",
        ImpossibleTransition = "impossible_transition",
        MissingTransition = "missing_transition",
        MissingProposal = "missing_proposal",
        MissingStart = "missing_start",
        ConflictingProposals = "conflicting_proposals",
        AmbiguousRunId = "ambiguous_run_id",
        LateAfterThinning = "late_after_thinning",
    }
}

words! {
    /// That a settled run was thinned, or why it keeps all its spans.
    Sampling {
        Thinned = "thinned",
        UnknownEffect = "unknown_effect", Finding = "finding", Denial = "denial", Guardrail = "guardrail",
        LeaseLost = "lease_lost", Error = "error", Escalation = "escalation",
        ConsequentialAction = "consequential_action", RepeatedCalls = "repeated_calls", Judged = "judged",
        Incomplete = "incomplete", OutlyingCost = "outlying_cost", OutlyingLatency = "outlying_latency",
        Sample = "sample", NewVersion = "new_version", RareTaskType = "rare_task_type", GroupMinimum = "group_minimum",
        LittleToThin = "little_to_thin", Inexact = "inexact",
    }
}

words! {
    /// What a key may do in its tenant.
    Role {
        Ingest = "ingest", Authority = "authority", Viewer = "viewer", Responder = "responder", Auditor = "auditor",
        Admin = "admin",
    }
}
