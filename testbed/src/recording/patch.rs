//! JSON merge patches, in which a list that keeps its length is patched by index. A plain one would
//! repeat all conditions in most writes.

use serde_json::{Map, Value};

/// The patch from `old` to `new`, if they differ.
pub(super) fn between(old: &Value, new: &Value) -> Option<Value> {
    if old == new {
        return None;
    }
    let changes: Map<_, _> = match (old, new) {
        (Value::Object(before), Value::Object(after)) => (before.keys().chain(after.keys()))
            .filter_map(|key| Some((key.clone(), between(&old[key], &new[key])?)))
            .collect(),
        (Value::Array(before), Value::Array(after)) if before.len() == after.len() => (0..after
            .len())
            .filter_map(|index| Some((index.to_string(), between(&old[index], &new[index])?)))
            .collect(),
        _ => return Some(new.clone()),
    };
    Some(changes.into())
}

pub(super) fn apply(base: &mut Value, patch: Value) {
    match (base, patch) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (key, change) in changes {
                apply(fields.entry(key).or_insert(Value::Null), change);
            }
            fields.retain(|_, value| !value.is_null());
        }
        (Value::Array(items), Value::Object(changes)) => {
            for (index, change) in changes {
                apply(
                    &mut items[index.parse::<usize>().expect("an index")],
                    change,
                );
            }
        }
        (base, patch) => *base = patch,
    }
}
