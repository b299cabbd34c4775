//! The `ApplicationWait` resource, for programs that create and read waits.
//!
//! These types are frozen, so that a caller may build the structs by literal and match the enums
//! exhaustively. `docs/reference.md` and `kubectl explain` describe the fields.
//!
//! A wait that uses a field which these types lack still reads, without that field. So change a
//! stored wait with a patch: replacing it would drop the field, which can start a new run.

mod frozen;
mod resource;
mod spec;
mod status;
mod target;

pub use resource::ApplicationWait;
pub use spec::{AppTarget, ApplicationWaitSpec, RolloutTarget, SyncSpec, check_bounds};
pub use status::{ApplicationWaitStatus, PinSighting, Seen, SyncPhase, SyncRecord, TargetStatus};
pub use target::{Goal, Target};

// These gain no public field or variant, but for `Reason`, which is not exhaustive.
pub use crate::crd::{
    ALLOW_OVERRIDE_FROM, ALLOW_READ_FROM, ALLOW_SYNC_FROM, AppUntil, GoDuration, Graph,
    InvalidSpec, LabelSelector, MAX_TARGETS, Operator, ParseDurationError, Phase, Reason,
    RefreshMode, Requirement, ResourceFilter, RolloutUntil, SourcePin, TargetKind, WantedHealth,
    WantedSync, crd, crd_yaml,
};
