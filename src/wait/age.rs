//! When a wait's present generation was written, by the API server's clock.

use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

/// One of `metadata.managedFields`.
#[derive(Deserialize)]
struct Entry {
    time: Timestamp,
    subresource: Option<String>,
    #[serde(rename = "fieldsV1")]
    fields: Fields,
}

#[derive(Deserialize)]
struct Fields {
    #[serde(rename = "f:spec")]
    spec: Option<IgnoredAny>,
}

/// The second of the last edit, unless the entries leave it in doubt.
pub(super) fn edited_at(
    managed_fields: &RawValue,
    created: Timestamp,
    has_status: bool,
) -> Option<Timestamp> {
    let entries: Vec<Entry> = serde_json::from_str(managed_fields.get()).ok()?;
    let (statuses, edits): (Vec<_>, Vec<_>) =
        (entries.iter()).partition(|entry| entry.subresource.as_deref() == Some("status"));
    let answered = match statuses.iter().map(|entry| entry.time).max() {
        Some(at) => at.max(created),
        None if has_status => return None,
        None => created,
    };
    // An edit that only removes fields moves no time, so one that is no newer belongs to an earlier edit.
    let is_dated = (edits.iter()).any(|edit| edit.fields.spec.is_some() && edit.time > answered);
    let newest = edits.iter().map(|edit| edit.time).max();
    newest.filter(|_| is_dated)
}
