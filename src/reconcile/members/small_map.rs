//! A sorted map that allocates nothing for one entry.
//!
//! Most targets have one member, and a B-tree's smallest node has room for eleven. A sorted list
//! would make each change to a large selector move all of its members.

use std::{collections::BTreeMap, ops::Index};

#[derive(Debug)]
pub(super) struct SmallMap<K, V = ()> {
    /// Less than every key of `rest`, and absent only if that is empty.
    first: Option<(K, V)>,
    rest: BTreeMap<K, V>,
}

impl<K, V> Default for SmallMap<K, V> {
    fn default() -> Self {
        Self {
            first: None,
            rest: BTreeMap::new(),
        }
    }
}

impl<K: Ord, V> SmallMap<K, V> {
    pub fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.rest.len()
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        match &self.first {
            Some((first, value)) if first == key => Some(value),
            _ => self.rest.get(key),
        }
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        match &mut self.first {
            Some((first, value)) if first == key => Some(value),
            _ => self.rest.get_mut(key),
        }
    }

    pub fn insert(&mut self, key: K, value: V) {
        let later = match &self.first {
            Some((first, _)) if *first < key => Some((key, value)),
            Some((first, _)) if *first > key => self.first.replace((key, value)),
            _ => return self.first = Some((key, value)),
        };
        self.rest.extend(later);
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        match self.first.take_if(|(first, _)| first == key) {
            Some((_, value)) => {
                self.first = self.rest.pop_first();
                Some(value)
            }
            None => self.rest.remove(key),
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        let first = self.first.iter().map(|(key, value)| (key, value));
        first.chain(&self.rest)
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    /// The keys that are not less than `start`.
    pub fn keys_from(&self, start: K) -> impl Iterator<Item = &K> {
        let first = self.keys().next().filter(|first| **first >= start);
        (first.into_iter()).chain(self.rest.range(start..).map(|(key, _)| key))
    }
}

impl<K: Ord, V> Index<&K> for SmallMap<K, V> {
    type Output = V;

    fn index(&self, key: &K) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_b_tree() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut small, mut tree) = (SmallMap::default(), BTreeMap::new());
        for value in 0..2000 {
            let key = random.u8(..4);
            assert_eq!(small.get_mut(&key), tree.get_mut(&key));
            if random.bool() {
                small.insert(key, value);
                tree.insert(key, value);
            } else {
                assert_eq!(small.remove(&key), tree.remove(&key));
            }
            assert!(small.iter().eq(&tree) && small.len() == tree.len());
            assert!(small.keys_from(key).eq(tree.range(key..).map(|it| it.0)));
            assert_eq!(small.get(&key), tree.get(&key));
        }
    }
}
