//! Kubernetes label selectors, with bounds that the stock schema lacks.

use std::{collections::BTreeMap, fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::or_default;

/// Selects objects by their labels. Every term must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct LabelSelector {
    /// Labels that an object must carry.
    #[serde(
        skip_serializing_if = "BTreeMap::is_empty",
        deserialize_with = "or_default"
    )]
    #[schemars(extend("maxProperties" = 32, "additionalProperties" = {"type": "string", "maxLength": 63}))]
    pub match_labels: BTreeMap<String, String>,
    /// Requirements that an object's labels must meet.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    #[schemars(length(max = 32))]
    pub match_expressions: Vec<Requirement>,
}

/// A test of one label.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct Requirement {
    /// The label's key.
    #[schemars(length(min = 1, max = 317))]
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: Operator,
    /// The values for In and NotIn.
    #[serde(
        default,
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "or_default"
    )]
    #[schemars(length(max = 64), inner(length(max = 63)))]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl LabelSelector {
    /// Whether an object matches, given a way to look up its labels.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.match_labels
            .iter()
            .all(|(key, value)| label(key) == Some(value))
            && self
                .match_expressions
                .iter()
                .all(|term| term.holds(label(&term.key)))
    }

    /// Whether every key and value is one that a label could have, and so is safe in a query.
    pub(crate) fn is_well_formed(&self) -> bool {
        let key = |key: &str| match key.split_once('/') {
            Some((prefix, name)) => is_word(prefix, 253) && is_word(name, 63),
            None => is_word(key, 63),
        };
        let value = |value: &String| value.is_empty() || is_word(value, 63);
        self.match_labels.iter().all(|(k, v)| key(k) && value(v))
            && self.match_expressions.iter().all(|term| {
                let takes_values = matches!(term.operator, Operator::In | Operator::NotIn);
                key(&term.key)
                    && term.values.iter().all(value)
                    && takes_values != term.values.is_empty()
            })
    }
}

fn is_word(text: &str, limit: usize) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= limit
        && text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}

impl Requirement {
    fn holds(&self, value: Option<&str>) -> bool {
        let listed = value.is_some_and(|value| self.values.iter().any(|v| v == value));
        match self.operator {
            Operator::In => listed,
            Operator::NotIn => !listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }
}

/// The form that `kubectl -l` and the API's `labelSelector` take.
impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self
            .match_labels
            .iter()
            .map(|(key, value)| format!("{key}={value}"));
        let expressions = self.match_expressions.iter().map(|term| {
            let (key, values) = (&term.key, term.values.join(","));
            match term.operator {
                Operator::In => format!("{key} in ({values})"),
                Operator::NotIn => format!("{key} notin ({values})"),
                Operator::Exists => key.clone(),
                Operator::DoesNotExist => format!("!{key}"),
            }
        });
        f.write_str(&labels.chain(expressions).collect::<Vec<_>>().join(","))
    }
}

impl FromStr for LabelSelector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut in_list = false;
        let terms = text.split(|c| {
            in_list = (in_list || c == '(') && c != ')';
            c == ',' && !in_list
        });
        let mut selector = Self::default();
        for term in terms.map(str::trim) {
            match requirement(term) {
                Requirement {
                    key,
                    operator: Operator::In,
                    mut values,
                } if values.len() == 1 && !selector.match_labels.contains_key(&key) => {
                    selector.match_labels.insert(key, values.remove(0));
                }
                other => selector.match_expressions.push(other),
            }
        }
        if selector.is_well_formed() {
            Ok(selector)
        } else {
            Err(
                "use terms such as team=shop, tier!=db, canary, !canary or 'env in (dev,test)', joined by commas",
            )
        }
    }
}

/// What fits no form is taken for a key, which then fails the check of keys.
fn requirement(term: &str) -> Requirement {
    let listed = |word, operator| {
        let (head, list) = term.strip_suffix(')')?.split_once('(')?;
        let key = head.trim_end().strip_suffix(word)?;
        (!list.trim().is_empty()).then(|| (key, operator, list.split(',').collect()))
    };
    let compared = |sign, operator| {
        let (key, value) = term.split_once(sign)?;
        Some((key, operator, vec![value]))
    };
    let (key, operator, values) = listed(" in", Operator::In)
        .or_else(|| listed(" notin", Operator::NotIn))
        .or_else(|| compared("!=", Operator::NotIn))
        .or_else(|| compared("==", Operator::In))
        .or_else(|| compared("=", Operator::In))
        .or_else(|| Some((term.strip_prefix('!')?, Operator::DoesNotExist, vec![])))
        .unwrap_or((term, Operator::Exists, vec![]));
    Requirement {
        key: key.trim().into(),
        operator,
        values: values.iter().map(|value| value.trim().into()).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_take_every_form_that_kubectl_takes() {
        for (typed, meant) in [
            ("a=b, example.com/c == d", "a=b,example.com/c=d"),
            ("a!=b", "a notin (b)"),
            ("a in (b, c),d notin(e,f)", "a in (b,c),d notin (e,f)"),
            ("a,!b", "a,!b"),
            ("a=", "a="),
            ("a=b,a=c", "a=b,a in (c)"),
        ] {
            assert_eq!(LabelSelector::from_str(typed).unwrap().to_string(), meant);
        }
    }

    #[test]
    fn a_broken_selector_never_selects_everything() {
        for typed in ["", " ", ",", "a,", "=b", "a in ()", "a in (b", "a b", "a>1"] {
            assert!(LabelSelector::from_str(typed).is_err(), "{typed:?}");
        }
    }
}
