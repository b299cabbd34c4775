//! The record of what one judgement has read and asked for.

use super::table::{Mark, Name};
use crate::{
    cache::{Need, Seq, Subscription},
    verdict::Verdict,
};

/// What a judgement wants of the cache.
#[derive(Debug, Default)]
pub(crate) struct Wants {
    /// A change to any of these may change the judgement.
    pub follows: Vec<Subscription>,
    pub needs: Vec<Need>,
}

#[derive(Debug, Default)]
pub(crate) struct Reads {
    pub(super) reads: Vec<Read>,
    /// Why something that the judge cannot do without was not to be had.
    pub(super) obstacle: Option<Verdict>,
    /// Why evidence that is to be had could not be seen yet.
    pub(super) gap: Option<Verdict>,
    /// A refresh of the subject is asked for, whose answer will prove the cache current.
    pub(super) is_subject_refreshing: bool,
    pub(super) marks: Vec<(Name, Option<Mark>)>,
    pub(super) wants: Wants,
}

/// Something that a judgement rests on. It is proven once the cache is at least as new as the
/// cluster was at `since`.
#[derive(Debug)]
pub(super) struct Read {
    pub subscription: Subscription,
    pub since: Seq,
    pub weight: Weight,
    /// If it may not be read, the watch's word stands.
    pub is_optional: bool,
}

/// When a read is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Weight {
    /// The object that is judged. It is read at once, so that a later verdict need not wait.
    Subject,
    /// Also at once.
    Input,
    /// One of many. It is read only for a judgement that would decide something.
    Detail,
}
