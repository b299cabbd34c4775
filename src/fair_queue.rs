//! A queue in which a burst from one sender cannot starve another.

use std::collections::{BTreeMap, VecDeque};

/// Who an item is for. Namespaces take turns, and within each its waits do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lane {
    pub namespace: u64,
    pub wait: u64,
}

/// Serves its lanes in turn, and each lane in order.
#[derive(Debug)]
pub struct FairQueue<T>(Turns<Turns<VecDeque<T>>>);

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        Self(Turns::default())
    }
}

impl<T> FairQueue<T> {
    pub fn push(&mut self, lane: Lane, item: T) {
        let waits = self.0.queues.entry(lane.namespace).or_default();
        waits.queues.entry(lane.wait).or_default().push_back(item);
    }

    pub fn pop(&mut self) -> Option<T> {
        self.0.serve(|waits| {
            let item = waits.serve(|items| (items.pop_front(), items.is_empty()));
            (item, waits.queues.is_empty())
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.queues.is_empty()
    }
}

#[derive(Debug, Default)]
struct Turns<Q> {
    queues: BTreeMap<u64, Q>,
    next: u64,
}

impl<Q> Turns<Q> {
    /// `take` gives an item of the queue whose turn it is, and whether that was its last.
    fn serve<T>(&mut self, take: impl FnOnce(&mut Q) -> (Option<T>, bool)) -> Option<T> {
        let later = self.queues.range(self.next..).next();
        let (&turn, _) = later.or(self.queues.first_key_value())?;
        self.next = turn.wrapping_add(1);
        let (item, was_last) = take(self.queues.get_mut(&turn)?);
        if was_last {
            self.queues.remove(&turn);
        }
        item
    }
}

#[cfg(test)]
mod tests {
    use super::{FairQueue, Lane};

    fn served(items: &[(u64, u64, char)]) -> String {
        let mut queue = FairQueue::default();
        for &(namespace, wait, item) in items {
            queue.push(Lane { namespace, wait }, item);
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
