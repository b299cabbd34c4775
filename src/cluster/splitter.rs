//! Cuts the items out of a list as its bytes arrive.
//!
//! serde_json's reader can do that too, but takes longer over it than over parsing the items.

use super::requests::Marked;
use crate::objects::Version;

/// Inside the list, and inside its one array.
const ITEM_DEPTH: isize = 2;

#[derive(Default)]
pub(super) struct Splitter {
    /// The list so far, with a `0` in place of each item.
    envelope: Vec<u8>,
    item: Vec<u8>,
    place: Place,
    in_items: bool,
}

/// Where in a JSON text a reader stands.
#[derive(Clone, Copy, Default)]
struct Place {
    depth: isize,
    in_string: bool,
    escaped: bool,
}

impl Place {
    /// It has no branches, since mispredicted ones were a quarter of the controller's start.
    fn after(self, byte: u8) -> Self {
        // Braces and brackets differ in one bit.
        let brace = byte | 0x20;
        let step = isize::from(brace == b'{') - isize::from(brace == b'}');
        Self {
            depth: self.depth + step * isize::from(!self.in_string),
            in_string: self.in_string ^ ((byte == b'"') & !self.escaped),
            escaped: (byte == b'\\') & !self.escaped,
        }
    }
}

impl Splitter {
    pub fn feed(&mut self, chunk: &[u8], mut found: impl FnMut(&[u8])) {
        let (mut start, mut place) = (0, self.place);
        for (at, &byte) in chunk.iter().enumerate() {
            let from = place.depth;
            place = place.after(byte);
            if from.min(place.depth) > ITEM_DEPTH {
                continue;
            }
            match (from - ITEM_DEPTH, place.depth - ITEM_DEPTH) {
                (-1, 0) => self.in_items = byte == b'[',
                (0, 1) if self.in_items => {
                    self.envelope.extend(&chunk[start..at]);
                    self.envelope.push(b'0');
                    start = at;
                }
                (1, 0) if self.in_items => {
                    self.item.extend(&chunk[start..=at]);
                    found(&self.item);
                    self.item.clear();
                    start = at + 1;
                }
                _ => {}
            }
        }
        self.place = place;
        if self.in_items && place.depth > ITEM_DEPTH {
            self.item.extend(&chunk[start..]);
        } else {
            self.envelope.extend(&chunk[start..]);
        }
    }

    /// The list's version. It fails unless the list was whole.
    pub fn finish(self) -> serde_json::Result<Version> {
        serde_json::from_slice(&self.envelope).map(|list: Marked| list.metadata.version)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn split(list: &[u8], chunk: usize) -> serde_json::Result<(Vec<Value>, Version)> {
        let (mut splitter, mut items) = (Splitter::default(), Vec::new());
        for chunk in list.chunks(chunk) {
            splitter.feed(chunk, |item| {
                items.push(serde_json::from_slice(item).unwrap())
            });
        }
        Ok((items, splitter.finish()?))
    }

    fn awkward_list() -> Value {
        json!({
            "items": [{"a": "}]\\", "b": [{"c": "\"{é"}]}, {}, {"metadata": {"resourceVersion": "1"}}],
            "kind": "[{",
            "metadata": {"more": {"list": [{}]}, "resourceVersion": "7"},
        })
    }

    #[test]
    fn items_come_out_whole_wherever_the_chunks_end() {
        let list = awkward_list();
        for text in [format!("{list}"), format!("{list:#}\n")] {
            for chunk in 1..=text.len() {
                let (items, version) = split(text.as_bytes(), chunk).unwrap();
                assert_eq!((&json!(items), version), (&list["items"], Version(7)));
            }
        }
    }

    #[test]
    fn a_list_that_is_cut_short_is_an_error() {
        let text = awkward_list().to_string();
        for length in 0..text.len() {
            assert!(split(&text.as_bytes()[..length], 5).is_err(), "{length}");
        }
    }

    #[test]
    fn an_empty_list_may_have_null_for_its_items() {
        let list = br#"{"metadata":{"resourceVersion":"7"},"items":null}"#;
        assert_eq!(split(list, 5).unwrap(), (Vec::new(), Version(7)));
    }
}
