//! The members, each in its place below a root. This is the one walk of a tree.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::member::Member;
use crate::{judge::MAX_DEPTH, objects::Key, proof::Children};

#[derive(Debug, Default)]
pub(super) struct Tree(BTreeMap<Key, Box<Node>>);

#[derive(Debug)]
pub(super) struct Node {
    pub member: Member,
    pub parent: Option<Key>,
    pub depth: usize,
    pub children: Children,
}

/// Where a walk from the roots has first reached a member.
pub(super) struct Place {
    pub key: Key,
    pub parent: Option<Key>,
    pub depth: usize,
}

impl Tree {
    pub fn get(&self, key: &Key) -> Option<&Node> {
        self.0.get(key).map(Box::as_ref)
    }

    pub fn get_mut(&mut self, key: &Key) -> Option<&mut Node> {
        self.0.get_mut(key).map(Box::as_mut)
    }

    pub fn member(&self, key: &Key) -> Option<&Member> {
        self.get(key).map(|node| &node.member)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Member)> {
        self.0.iter().map(|(key, node)| (key, &node.member))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn insert(&mut self, key: Key, node: Node) {
        self.0.insert(key, Box::new(node));
    }

    pub fn remove(&mut self, key: &Key) -> Option<Box<Node>> {
        self.0.remove(key)
    }

    /// The member, its parent, and so on up to a root.
    pub fn upward<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = &'a Key> + Clone {
        std::iter::successors(Some(key), |key| self.get(key)?.parent.as_ref()).take(MAX_DEPTH + 1)
    }

    /// The members that the roots lead to, each by its shortest path, and those that none does.
    pub fn walk(&self, roots: Vec<Key>) -> (Vec<Place>, Vec<Key>) {
        let (mut places, mut reached) = (Vec::new(), BTreeSet::new());
        let mut queue: VecDeque<_> = roots.into_iter().map(|key| (key, None, 0)).collect();
        while let Some((key, parent, depth)) = queue.pop_front() {
            let Some(node) = self.get(&key).filter(|_| !reached.contains(&key)) else {
                continue;
            };
            let children = node.children.keys.iter();
            queue.extend(children.map(|child| (child.clone(), Some(key.clone()), depth + 1)));
            reached.insert(key.clone());
            places.push(Place { key, parent, depth });
        }
        let unreached = self.0.keys().filter(|key| !reached.contains(key));
        (places, unreached.cloned().collect())
    }
}
