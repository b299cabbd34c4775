//! Judges Argo CD Applications, and syncs them.
//!
//! | Question | Where |
//! |---|---|
//! | May the wait read it, or sync it? | `access`, `consent` |
//! | Is its status of this run? | `refresh`, `hydrator` |
//! | Have those who write it seen the push? | `owners`, `set` |
//! | Does it run what is wanted, and is it healthy? | `rules` |
//! | Do its workloads agree? | `witness` |
//! | Which revisions does it take from other apps? | `heads` |
//! | When and how is it synced? | `sync`, `window`, `preflight` |

mod access;
mod application;
mod consent;
mod context;
mod deletion;
mod heads;
mod hydrator;
mod judge;
mod lookup;
mod matches;
mod memory;
mod owners;
mod preflight;
mod refresh;
pub mod rules;
pub mod set;
mod sync;
pub mod window;
mod witness;

pub(super) use memory::AppJudge;
pub(super) use rules::Filters;
pub(super) use sync::action;
