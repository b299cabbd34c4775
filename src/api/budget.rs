//! How many of a target's members may fail.

use std::{borrow::Cow, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

const MAX_COUNT: u16 = 9999;

/// A number such as `2`, or a percentage such as `10%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Budget {
    Count(u16),
    Percent(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be a whole number from 0 to {MAX_COUNT}, or a percentage from 0% to 100%")]
pub struct ParseBudgetError;

impl Budget {
    /// How many of `members` may fail. A percentage is rounded down.
    pub fn of(self, members: usize) -> usize {
        match self {
            Self::Count(count) => count.into(),
            Self::Percent(percent) => members * usize::from(percent) / 100,
        }
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self::Count(0)
    }
}

impl FromStr for Budget {
    type Err = ParseBudgetError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let budget = match text.strip_suffix('%') {
            Some(percent) => percent.parse().map(Self::Percent),
            None => text.parse().map(Self::Count),
        };
        match budget {
            Ok(budget @ (Self::Count(..=MAX_COUNT) | Self::Percent(..=100))) => Ok(budget),
            _ => Err(ParseBudgetError),
        }
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl Serialize for Budget {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Count(count) => serializer.serialize_u16(*count),
            Self::Percent(_) => serializer.collect_str(self),
        }
    }
}

impl<'de> Deserialize<'de> for Budget {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
        .map_err(de::Error::custom)
    }
}

impl JsonSchema for Budget {
    fn schema_name() -> Cow<'static, str> {
        "Budget".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "minimum": 0,
            "maximum": MAX_COUNT,
            "pattern": "^([0-9]{1,4}|(100|[0-9]{1,2})%)$",
        })
    }
}
