//! Durations as Go writes them.

use std::{borrow::Cow, fmt, str::FromStr, sync::LazyLock, time::Duration};

use compact_str::CompactString;
use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const FORM: &str = "must be a duration of at most 8760h in ms, s, m or h, such as 90s or 1h30m";
const PATTERN: &str = "^([0-9]+([.][0-9]+)?(ms|s|m|h))+$";
static GRAMMAR: LazyLock<Regex> = LazyLock::new(|| Regex::new(PATTERN).expect("a valid pattern"));
const MAX: Duration = Duration::from_hours(8760);
const MAX_LENGTH: usize = 32;

/// A duration such as `90s` or `1h30m`, which keeps the spelling it was given in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GoDuration {
    text: CompactString,
    length: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{FORM}")]
pub struct ParseDurationError;

impl GoDuration {
    pub(super) const fn new(text: &'static str, length: Duration) -> Self {
        Self {
            text: CompactString::const_new(text),
            length,
        }
    }

    pub fn get(&self) -> Duration {
        self.length
    }
}

impl FromStr for GoDuration {
    type Err = ParseDurationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // kube's parser also takes signs, an empty string and units that the CRD refuses.
        let well_formed = text.len() <= MAX_LENGTH && GRAMMAR.is_match(text);
        let length = text.parse::<kube::core::Duration>().map(Duration::from);
        match length {
            Ok(length) if well_formed && length <= MAX => Ok(Self {
                text: text.into(),
                length,
            }),
            _ => Err(ParseDurationError),
        }
    }
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Serialize for GoDuration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de> Deserialize<'de> for GoDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer).map_err(|_| de::Error::custom(FORM))?;
        text.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for GoDuration {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "GoDuration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        // A rule in place of a pattern, so that the refusal shows the accepted form in words.
        let rule = format!("self.matches('{PATTERN}') && duration(self) <= duration('8760h')");
        json_schema!({
            "type": "string",
            "maxLength": MAX_LENGTH,
            "x-kubernetes-validations": [{"rule": rule, "message": FORM}],
        })
    }
}
