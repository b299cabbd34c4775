//! Lists a collection in one request, trimming each object as it arrives.
//!
//! Pages would be read from etcd, several times slower than the API server's cache, and a whole
//! reply can be hundreds of megabytes. Streaming it gives the speed of one and the memory of the other.

use std::{convert::identity, pin::pin, time::Duration};

use futures::AsyncBufReadExt;
use serde::Deserialize;

use super::{Cluster, Collection, REQUEST_TIMEOUT, hold_off, splitter::Splitter, within};
use crate::{cache::Failure, objects::Version};

/// The API server sends nothing until it has encoded a list, and gives up itself after a minute.
pub(super) const LIST_TIMEOUT: Duration = Duration::from_secs(65);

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
    /// The one object of a collection that names it, uncached. It takes only the right to list.
    pub async fn read_one<T: Send + 'static>(
        &self,
        collection: &Collection,
        parse: impl Parse<T>,
    ) -> Result<Option<T>, Failure> {
        let listed = within(
            REQUEST_TIMEOUT,
            self.list(collection, parse, identity, false),
        )
        .await;
        hold_off(&listed).await;
        Ok(listed?.0.pop())
    }

    /// A first list may be stale, like any cache here: runs prove it current before they conclude.
    /// A later one is not, so that its version can go back only if etcd's has.
    pub(super) async fn list<T: Send + 'static>(
        &self,
        collection: &Collection,
        parse: impl Parse<T>,
        mut shrink: impl FnMut(T) -> T,
        is_first: bool,
    ) -> Result<(Vec<T>, Version), Failure> {
        let params = collection.list_params();
        let params = if is_first { params.match_any() } else { params };
        let request = collection.url.list(&params)?;
        let mut body = pin!(within(LIST_TIMEOUT, self.client.request_stream(request)).await?);
        let (mut splitter, mut items) = (Splitter::default(), Vec::new());
        loop {
            let chunk = within(REQUEST_TIMEOUT, body.fill_buf()).await?;
            if chunk.is_empty() {
                return Ok((items, splitter.finish()?));
            }
            splitter.feed(chunk, |item| {
                let parsed = match str::from_utf8(item) {
                    Ok(json) => parse.or_log(json),
                    Err(_) => parse.or_log(&String::from_utf8_lossy(item)),
                };
                items.extend(parsed.map(&mut shrink));
            });
            let length = chunk.len();
            body.consume_unpin(length);
        }
    }
}
