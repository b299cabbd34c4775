//! From what else a verdict has rested on to the members that it concerns.

use crate::{cache::Subscription, objects::Key};

/// A sorted list, since most targets have one or two entries, and a map of sets would take ten times the room.
#[derive(Debug, Default)]
pub(super) struct Readers(Vec<(Subscription, Key)>);

impl Readers {
    pub fn add(&mut self, input: &Subscription, member: &Key) {
        let place = (self.0).binary_search_by(|(other, key)| (other, key).cmp(&(input, member)));
        if let Err(place) = place {
            self.0.reserve_exact(usize::from(self.0.is_empty()));
            self.0.insert(place, (input.clone(), member.clone()));
        }
    }

    pub fn of(&self, input: &Subscription) -> impl Iterator<Item = &Key> {
        let first = self.0.partition_point(|(other, _)| other < input);
        let entries = self.0[first..].iter();
        entries
            .take_while(move |(other, _)| other == input)
            .map(|(_, key)| key)
    }
}
