//! All that evaluating one object returns.

use std::collections::{BTreeMap, BTreeSet};

use super::{Standing, Verdict};
use crate::{
    api::PinSighting,
    objects::{Key, Str},
};

#[derive(Clone, Debug)]
pub struct Evaluation {
    pub verdict: Verdict,
    /// Whether the status shows that the goal does not hold. A doubt can keep the verdict from saying so.
    pub shows_break: bool,
    /// What a user should know, though it does not block.
    pub notes: Vec<String>,
    pub reached: Reached,
    /// What the run should remember of its pin from now on.
    pub pin: Option<PinSighting>,
    /// Other objects that the verdict rests on.
    pub inputs: Vec<Key>,
    /// Pairs of a revision and a pin, for which git's word would count.
    pub ancestry: Vec<(Str, Str)>,
    /// Whether the revisions that Argo CD compares can be trusted.
    pub is_compared: bool,
    /// For a recursive target, once the object's list of them can be trusted.
    pub children: Option<Children>,
    /// Present once the app is ready for the target's sync: the revisions to sync.
    pub to_sync: Option<Box<[Str]>>,
}

impl From<Verdict> for Evaluation {
    fn from(verdict: Verdict) -> Self {
        Self {
            shows_break: verdict.standing >= Standing::Blocked,
            verdict,
            notes: Vec::new(),
            reached: Reached::Nothing,
            pin: None,
            inputs: Vec::new(),
            ancestry: Vec::new(),
            is_compared: false,
            children: None,
            to_sync: None,
        }
    }
}

/// The children of an Application or ApplicationSet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Children {
    pub keys: BTreeSet<Key>,
    /// Changes when the parent may have rewritten them.
    pub stamp: u64,
    /// Present in a tree that the wait syncs, unless the parent is an ApplicationSet.
    pub waves: Option<Box<Waves>>,
}

/// The order in which a parent's children are synced.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Waves {
    pub of_child: BTreeMap<Key, i32>,
    /// The last wave that the parent itself has applied.
    pub applied: Option<i32>,
}

/// The version that an object stands at.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Reached {
    #[default]
    Nothing,
    Revision(Str),
    Revisions(Box<[Str]>),
    Rollout {
        hash: Str,
        step: Option<i32>,
    },
}
