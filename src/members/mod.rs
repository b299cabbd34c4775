//! The objects behind one target, and what their verdicts add up to: the named one, a selector's
//! matches, and the trees below them.
//!
//! Each member keeps its last verdict, so one object's change costs one judgement. Nothing here
//! judges: it returns the members that are to be looked at again.

mod blockers;
mod failures;
mod member;
mod queue;
mod roll;
mod selection;
mod summary;
mod tally;
mod tree;

pub(crate) use failures::Toll;
pub(crate) use roll::{Departure, Due, Members, Recheck};
pub(crate) use summary::Summary;
