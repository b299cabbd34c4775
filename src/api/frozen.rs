//! Declares a frozen copy of a type in `crd`, which keeps the format, the schema and the defaults.

/// A struct with some of the fields of its namesake in `crd`, and conversions both ways.
///
/// A field whose type is frozen too names, after `=>`, the function that converts it.
macro_rules! frozen {
    ($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty $(=> $convert:path)?,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $(pub $field: $type,)+
        }

        impl From<$crate::crd::$name> for $name {
            fn from(value: $crate::crd::$name) -> Self {
                Self { $($field: $($convert)?(value.$field),)+ }
            }
        }

        impl From<$name> for $crate::crd::$name {
            fn from(value: $name) -> Self {
                Self { $($field: $($convert)?(value.$field),)+ ..Self::default() }
            }
        }

        impl Default for $name {
            fn default() -> Self {
                $crate::crd::$name::default().into()
            }
        }

        $crate::api::frozen::delegate_format!($name);
    };
}

/// Gives a type the JSON form and the schema of its namesake in `crd`.
macro_rules! delegate_format {
    ($name:ident) => {
        impl $name {
            /// A copy as the type that grows.
            pub(super) fn thaw(&self) -> $crate::crd::$name {
                Self::clone(self).into()
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.thaw().serialize(serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::crd::$name::deserialize(deserializer).map(Self::from)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                $crate::crd::$name::schema_name()
            }

            fn schema_id() -> std::borrow::Cow<'static, str> {
                $crate::crd::$name::schema_id()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $crate::crd::$name::json_schema(generator)
            }
        }
    };
}

pub(super) use {delegate_format, frozen};

pub(super) fn each<A, B: From<A>>(values: Vec<A>) -> Vec<B> {
    values.into_iter().map(B::from).collect()
}

pub(super) fn optional<A, B: From<A>>(value: Option<A>) -> Option<B> {
    value.map(B::from)
}

pub(super) fn boxed<A, B: From<A>>(value: Option<Box<A>>) -> Option<Box<B>> {
    value.map(|value| Box::new(B::from(*value)))
}
