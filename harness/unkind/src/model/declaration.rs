//! Declares a step once, for Rust (a constructor and a setter per field), for YAML and for the schema.

/// Declares a struct with required fields, which `new` takes, and optional ones, which have setters.
///
/// `with NAME: TYPE` adds one member of a `choice!`, whose key stands
/// beside the other fields. `hidden` fields are the loader's.
macro_rules! fields {
    (
        $(#[$meta:meta])* $name:ident with $choice:ident: $choice_type:ty
        { $($(#[$required_meta:meta])* $required:ident: $required_type:ty,)* }
        optional { $($(#[$optional_meta:meta])* $optional:ident: $optional_type:ty,)* }
        $(hidden { $($hidden:ident: $hidden_type:ty,)* })?
    ) => {
        $crate::model::fields! {
            @declare $(#[$meta])* $name {
                $($(#[$required_meta])* $required: $required_type,)*
                /// Exactly one of these.
                #[serde(flatten)]
                $choice: $choice_type,
            } optional { $($(#[$optional_meta])* $optional: $optional_type,)* } $(hidden { $($hidden: $hidden_type,)* })?
        }

        // serde's own `flatten` would lose the path to an invalid field, and let unknown keys through.
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                use serde::de::{Error as _, MapAccess};
                use $crate::model::declaration::{to_camel_case, build_unknown_key_error};
                struct Keys;
                impl<'de> serde::de::Visitor<'de> for Keys {
                    type Value = $name;

                    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                        write!(formatter, "a map with one {}", stringify!($choice))
                    }

                    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<$name, A::Error> {
                        $(let mut $required = None;)*
                        $(let mut $optional = None;)*
                        let mut chosen: Option<$choice_type> = None;
                        let own = [$(to_camel_case(stringify!($required)),)* $(to_camel_case(stringify!($optional)),)*];
                        while let Some(key) = map.next_key::<String>()? {
                            $(if key == to_camel_case(stringify!($required)) { $required = Some(map.next_value()?); continue; })*
                            $(if key == to_camel_case(stringify!($optional)) { $optional = map.next_value()?; continue; })*
                            let Some(next) = <$choice_type>::read(&key, &mut map)? else {
                                return Err(build_unknown_key_error(&key, own.iter().map(String::as_str).chain(<$choice_type>::KEYS.iter().copied())));
                            };
                            if let Some(first) = chosen.replace(next) {
                                return Err(A::Error::custom(format!(
                                    "only one {} fits here, and there are `{}` and `{key}`", stringify!($choice), first.key()
                                )));
                            }
                        }
                        let missing = |what: String| A::Error::custom(format!("missing {what}"));
                        Ok($name {
                            $($required: $required.ok_or_else(|| missing(format!("field `{}`", to_camel_case(stringify!($required)))))?,)*
                            $($optional,)*
                            $($($hidden: Default::default(),)*)?
                            $choice: chosen.ok_or_else(|| missing(format!("{}: one of {}", stringify!($choice), <$choice_type>::KEYS.join(", "))))?,
                        })
                    }
                }
                deserializer.deserialize_map(Keys)
            }
        }
    };

    ($(#[$meta:meta])* $name:ident { $($required:tt)* } optional { $($optional:tt)* } $(hidden { $($hidden:tt)* })?) => {
        $crate::model::fields! {
            @declare #[derive(serde::Deserialize)] $(#[$meta])* $name { $($required)* } optional { $($optional)* } $(hidden { $($hidden)* })?
        }
    };

    (
        @declare $(#[$meta:meta])* $name:ident
        { $($(#[$required_meta:meta])* $required:ident: $required_type:ty,)* }
        optional { $($(#[$optional_meta:meta])* $optional:ident: $optional_type:ty,)* }
        $(hidden { $($hidden:ident: $hidden_type:ty,)* })?
    ) => {
        #[derive(Clone, Debug, serde::Serialize, schemars::JsonSchema)]
        $(#[$meta])*
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name {
            $($(#[$required_meta])* pub $required: $required_type,)*
            $($(#[$optional_meta])* #[serde(default, skip_serializing_if = "Option::is_none")] pub $optional: Option<$optional_type>,)*
            $($(#[serde(skip)] pub(crate) $hidden: $hidden_type,)*)?
        }

        #[allow(clippy::new_without_default, clippy::wrong_self_convention, reason = "the names are those of the YAML")]
        impl $name {
            /// With the required fields alone.
            pub fn new($($required: impl Into<$required_type>),*) -> Self {
                Self { $($required: $required.into(),)* $($optional: None,)* $($($hidden: Default::default(),)*)? }
            }

            $(
                #[doc = concat!("Sets `", stringify!($optional), "`.")]
                pub fn $optional(mut self, value: impl Into<$optional_type>) -> Self {
                    self.$optional = Some(value.into());
                    self
                }
            )*
        }
    };
}
pub(crate) use fields;

pub(crate) fn to_camel_case(field: &str) -> String {
    let mut words = field.trim_start_matches("r#").split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |joined, word| joined + &word[..1].to_uppercase() + &word[1..])
}

/// Worded as serde words it, so that the loader treats both alike.
pub(crate) fn build_unknown_key_error<'a, E: serde::de::Error>(key: &str, known: impl Iterator<Item = &'a str>) -> E {
    E::custom(format!("unknown field `{key}`, expected one of `{}`", known.collect::<Vec<_>>().join("`, `")))
}
