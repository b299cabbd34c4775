//! A queue in which a burst from one sender cannot starve another.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::Timestamp;

/// Who an item is for. Namespaces take turns, and within each its waits do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lane {
    pub namespace: u64,
    pub wait: u64,
    /// When its run began. The oldest gets every other turn, so later ones cannot starve it.
    pub since: Option<Timestamp>,
}

/// The lanes in which a shared item has a place. It is served at the first, and the others go stale.
#[derive(Debug, Default)]
pub struct Places(BTreeSet<(u64, u64)>);

impl Places {
    /// Returns whether the item needs to be pushed for this lane.
    pub fn add(&mut self, lane: Lane) -> bool {
        self.0.insert((lane.namespace, lane.wait))
    }

    /// Returns whether the item was still waiting.
    pub fn take(&mut self) -> bool {
        !std::mem::take(&mut self.0).is_empty()
    }
}

/// Serves its lanes in turn, and each lane in order.
#[derive(Debug)]
pub struct FairQueue<T> {
    namespaces: Turns<Turns<VecDeque<T>>>,
    /// By age, namespace and wait. One that has run empty is dropped when its turn comes.
    by_age: BTreeSet<(Timestamp, u64, u64)>,
    is_turn_of_oldest: bool,
}

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        Self {
            namespaces: Turns::default(),
            by_age: BTreeSet::new(),
            is_turn_of_oldest: false,
        }
    }
}

impl<T> FairQueue<T> {
    pub fn push(&mut self, lane: Lane, item: T) {
        let waits = self.namespaces.queues.entry(lane.namespace).or_default();
        waits.queues.entry(lane.wait).or_default().push_back(item);
        self.by_age
            .extend(lane.since.map(|since| (since, lane.namespace, lane.wait)));
    }

    pub fn pop(&mut self) -> Option<T> {
        self.is_turn_of_oldest = !self.is_turn_of_oldest;
        while self.is_turn_of_oldest
            && let Some(&(_, namespace, wait)) = self.by_age.first()
        {
            if let Some(item) = self.take(namespace, wait) {
                return Some(item);
            }
            self.by_age.pop_first();
        }
        let Some((namespace, waits)) = self.namespaces.next_turn() else {
            self.by_age.clear();
            return None;
        };
        let (wait, _) = waits.next_turn()?;
        self.take(namespace, wait)
    }

    fn take(&mut self, namespace: u64, wait: u64) -> Option<T> {
        let waits = &mut self.namespaces.queues.get_mut(&namespace)?.queues;
        let items = waits.get_mut(&wait)?;
        let item = items.pop_front();
        if items.is_empty() {
            waits.remove(&wait);
        }
        if waits.is_empty() {
            self.namespaces.queues.remove(&namespace);
        }
        item
    }

    pub fn is_empty(&self) -> bool {
        self.namespaces.queues.is_empty()
    }
}

#[derive(Debug, Default)]
struct Turns<Q> {
    queues: BTreeMap<u64, Q>,
    next: u64,
}

impl<Q> Turns<Q> {
    fn next_turn(&mut self) -> Option<(u64, &mut Q)> {
        let later = self.queues.range(self.next..).next();
        let (&turn, _) = later.or(self.queues.first_key_value())?;
        self.next = turn.wrapping_add(1);
        Some((turn, self.queues.get_mut(&turn)?))
    }
}

#[cfg(test)]
mod tests {
    use super::{FairQueue, Lane};

    fn served(items: &[(u64, u64, char)]) -> String {
        let mut queue = FairQueue::default();
        for &(namespace, wait, item) in items {
            queue.push(
                Lane {
                    namespace,
                    wait,
                    since: None,
                },
                item,
            );
        }
        std::iter::from_fn(|| queue.pop()).collect()
    }

    #[test]
    fn a_wait_does_not_queue_behind_its_neighbours_tree() {
        let items = [
            (1, 1, 'a'),
            (1, 1, 'b'),
            (1, 1, 'c'),
            (1, 2, 'x'),
            (1, 2, 'y'),
        ];
        assert_eq!(served(&items), "axbyc");
    }

    #[test]
    fn a_namespace_does_not_queue_behind_anothers_many_waits() {
        let items = [
            (1, 1, 'a'),
            (1, 2, 'b'),
            (1, 3, 'c'),
            (2, 4, 'x'),
            (2, 4, 'y'),
        ];
        assert_eq!(served(&items), "axbyc");
    }
}
