//! From what else a verdict has rested on to the members that it concerns.

use super::SmallMap;
use crate::{cache::Subscription, objects::Key};

/// Every entry has a key. A search begins at the absent one, which sorts first.
#[derive(Debug, Default)]
pub(super) struct Readers(SmallMap<(Subscription, Option<Key>)>);

impl Readers {
    pub fn add(&mut self, input: &Subscription, member: &Key) {
        self.0.insert((input.clone(), Some(member.clone())), ());
    }

    pub fn of(&self, input: &Subscription) -> impl Iterator<Item = &Key> {
        (self.0.keys_from((input.clone(), None)))
            .take_while(move |(other, _)| other == input)
            .filter_map(|(_, key)| key.as_ref())
    }
}
