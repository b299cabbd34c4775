//! Lists a collection in one request, trimming each object as it arrives.
//!
//! Pages would be read from etcd, several times slower than the API server's cache, and a whole
//! reply can be hundreds of megabytes. Streaming it gives the speed of one and the memory of the other.

use std::{
    fmt,
    io::{self, BufReader, Read},
    time::Duration,
};

use futures::AsyncReadExt;
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;
use tokio::runtime::Handle;

use super::{Cluster, Collection, within};
use crate::{
    argo::{Str, Version},
    world::Failure,
};

/// The API server sends nothing until it has encoded a list, and gives up itself after a minute.
pub(super) const LIST_PATIENCE: Duration = Duration::from_secs(65);
const BUFFER: usize = 64 * 1024;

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
        let body = Blocking(
            Box::pin(within(LIST_PATIENCE, self.client.request_stream(request)).await?),
            Handle::current(),
        );
        let read = move || {
            serde_json::Deserializer::from_reader(BufReader::with_capacity(BUFFER, body))
                .deserialize_map(List(parse, std::marker::PhantomData))
        };
        Ok(tokio::task::spawn_blocking(read)
            .await
            .map_err(io::Error::other)??)
    }
}

/// Lets a blocking thread read an asynchronous body.
struct Blocking<R>(R, Handle);

impl<R: futures::AsyncRead + Unpin> Read for Blocking<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1
            .block_on(async { tokio::time::timeout(super::PATIENCE, self.0.read(buffer)).await? })
    }
}

struct List<P, T>(P, std::marker::PhantomData<T>);

impl<'de, T, P: Parse<T>> Visitor<'de> for List<P, T> {
    type Value = (Vec<T>, Version);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut items, mut version) = (Vec::new(), None);
        while let Some(field) = map.next_key::<Str>()? {
            match field.as_str() {
                "items" => map.next_value_seed(Items(&self.0, &mut items))?,
                "metadata" => version = Some(map.next_value::<Versioned>()?.version),
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok((
            items,
            version.ok_or_else(|| de::Error::missing_field("metadata"))?,
        ))
    }
}

struct Items<'a, P, T>(&'a P, &'a mut Vec<T>);

impl<'de, T, P: Parse<T>> DeserializeSeed<'de> for Items<'_, P, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de, T, P: Parse<T>> Visitor<'de> for Items<'_, P, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            self.1.extend(self.0.or_log(item.get()));
        }
        Ok(())
    }
}
