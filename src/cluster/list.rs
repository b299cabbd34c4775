//! Lists a collection in one request, trimming each object as it arrives.
//!
//! Pages would be read from etcd, several times slower than the API server's cache, and a whole
//! reply can be hundreds of megabytes. Streaming it gives the speed of one and the memory of the other.

use std::{pin::pin, time::Duration};

use futures::AsyncBufReadExt;
use serde::Deserialize;

use super::{Cluster, Collection, PATIENCE, requests::Marked, within};
use crate::{argo::Version, world::Failure};

/// The API server sends nothing until it has encoded a list, and gives up itself after a minute.
pub(super) const LIST_PATIENCE: Duration = Duration::from_secs(65);

/// Reads one object. One that cannot be read is logged and left out.
pub trait Parse<T>:
    Fn(&str) -> Result<T, serde_json::Error> + Clone + Send + Sync + 'static
{
    fn or_log(&self, json: &str) -> Option<T> {
        self(json)
            .inspect_err(|error| tracing::warn!(%error, "ignoring an object that cannot be read"))
            .ok()
    }
}

impl<T, F: Fn(&str) -> Result<T, serde_json::Error> + Clone + Send + Sync + 'static> Parse<T>
    for F
{
}

#[derive(Deserialize)]
pub(super) struct Versioned {
    #[serde(rename = "resourceVersion")]
    pub version: Version,
}

impl Cluster {
    /// The list may be stale, like any cache here: runs prove it current before they conclude.
    pub(super) async fn list<T: Send + 'static>(
        &self,
        collection: &Collection,
        parse: impl Parse<T>,
    ) -> Result<(Vec<T>, Version), Failure> {
        let request = collection.url.list(&collection.list_params().match_any())?;
        let mut body = pin!(within(LIST_PATIENCE, self.client.request_stream(request)).await?);
        let (mut splitter, mut items) = (Splitter::default(), Vec::new());
        loop {
            let chunk = within(PATIENCE, body.fill_buf()).await?;
            if chunk.is_empty() {
                return Ok((items, splitter.finish()?));
            }
            splitter.feed(chunk, |item| match str::from_utf8(item) {
                Ok(json) => items.extend(parse.or_log(json)),
                Err(_) => items.extend(parse.or_log(&String::from_utf8_lossy(item))),
            });
            let length = chunk.len();
            body.consume_unpin(length);
        }
    }
}

/// Cuts the items out of a list as its bytes arrive. serde_json's reader can do that too, but
/// takes longer over it than over parsing the items.
#[derive(Default)]
struct Splitter {
    /// The list so far, with a `0` in place of each item.
    envelope: Vec<u8>,
    item: Vec<u8>,
    depth: usize,
    in_items: bool,
    in_string: bool,
    escaped: bool,
}

impl Splitter {
    /// Inside the list, and inside its one array.
    const ITEM_DEPTH: usize = 2;

    fn feed(&mut self, chunk: &[u8], mut found: impl FnMut(&[u8])) {
        let mut start = 0;
        for (at, &byte) in chunk.iter().enumerate() {
            match byte {
                _ if self.in_string => {
                    self.in_string = self.escaped || byte != b'"';
                    self.escaped = !self.escaped && byte == b'\\';
                }
                b'"' => self.in_string = true,
                b'{' | b'[' => {
                    if self.depth == Self::ITEM_DEPTH - 1 {
                        self.in_items = byte == b'[';
                    } else if self.is_between_items() {
                        self.envelope.extend(&chunk[start..at]);
                        self.envelope.push(b'0');
                        start = at;
                    }
                    self.depth += 1;
                }
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    if self.is_between_items() {
                        self.item.extend(&chunk[start..=at]);
                        found(&self.item);
                        self.item.clear();
                        start = at + 1;
                    }
                }
                _ => {}
            }
        }
        if self.in_items && self.depth > Self::ITEM_DEPTH {
            self.item.extend(&chunk[start..]);
        } else {
            self.envelope.extend(&chunk[start..]);
        }
    }

    fn is_between_items(&self) -> bool {
        self.in_items && self.depth == Self::ITEM_DEPTH
    }

    /// The list's version. It fails unless the list was whole.
    fn finish(self) -> serde_json::Result<Version> {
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
