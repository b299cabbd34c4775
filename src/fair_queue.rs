//! A queue in which a burst from one sender cannot starve another.

use std::collections::{BTreeMap, VecDeque};

/// Serves its lanes in turn, and each lane in order.
#[derive(Debug)]
pub struct FairQueue<T> {
    lanes: BTreeMap<u64, VecDeque<T>>,
    next_lane: u64,
}

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        Self {
            lanes: BTreeMap::new(),
            next_lane: 0,
        }
    }
}

impl<T> FairQueue<T> {
    pub fn push(&mut self, lane: u64, item: T) {
        self.lanes.entry(lane).or_default().push_back(item);
    }

    pub fn pop(&mut self) -> Option<T> {
        let (&lane, _) = self
            .lanes
            .range(self.next_lane..)
            .next()
            .or(self.lanes.first_key_value())?;
        self.next_lane = lane.wrapping_add(1);
        let items = self.lanes.get_mut(&lane)?;
        let item = items.pop_front();
        if items.is_empty() {
            self.lanes.remove(&lane);
        }
        item
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::FairQueue;

    #[test]
    fn a_late_lane_does_not_wait_behind_a_burst() {
        let mut queue = FairQueue::default();
        for (lane, item) in [(1, 'a'), (1, 'b'), (1, 'c'), (2, 'x'), (2, 'y')] {
            queue.push(lane, item);
        }
        assert_eq!(
            std::iter::from_fn(|| queue.pop()).collect::<String>(),
            "axbyc"
        );
    }
}
