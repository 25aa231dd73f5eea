//! Macros that declare steps with an object selection, and the lists of built-in steps.

/// As `fields!`, with the fields that select objects.
macro_rules! selection_fields {
    ($(#[$meta:meta])* $name:ident { $($required:tt)* } optional { $($optional:tt)* } $(hidden $hidden:tt)?) => {
        $crate::model::fields! {
            $(#[$meta])* $name {
                /// The objects' kind.
                kind: String,
                $($required)*
            } optional {
                /// Their API version. By default, the one that the cluster prefers.
                api_version: String,
                /// Their namespace: `default` by default, and `*` for all.
                namespace: String,
                /// One object's name.
                name: String,
                /// A label selector.
                selector: String,
                $($optional)*
            } $(hidden $hidden)?
        }

        impl $name {
            pub(crate) fn selection(&self) -> $crate::cluster::Selection<'_> {
                $crate::cluster::Selection {
                    api_version: self.api_version.as_deref(),
                    kind: &self.kind,
                    namespace: self.namespace.as_deref(),
                    name: self.name.as_deref(),
                    selector: self.selector.as_deref(),
                }
            }
        }
    };
}
pub(crate) use selection_fields;

/// Declares the built-in implementations of a trait, by their YAML keys, with room for a user's own.
macro_rules! choice {
    ($(#[$meta:meta])* $name:ident: $behaviour:ident { $($key:literal => $member:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, serde::Serialize, schemars::JsonSchema)]
        #[allow(missing_docs, clippy::large_enum_variant, reason = "each member has its own docs, and plans are small")]
        pub enum $name {
            $(#[serde(rename = $key)] $member($member),)*
            /// One that is written in Rust, with its name.
            #[serde(rename = "rust")]
            #[schemars(skip)]
            Custom(String, #[serde(skip)] std::sync::Arc<dyn $behaviour>),
        }

        impl $name {
            pub(crate) const KEYS: &[&str] = &[$($key),*];

            /// Wraps a user's own implementation.
            pub fn custom(name: &str, implementation: impl $behaviour + 'static) -> Self {
                Self::Custom(name.into(), std::sync::Arc::new(implementation))
            }

            /// Its key in YAML, or the name of a user's own.
            pub fn key(&self) -> &str {
                match self {
                    $(Self::$member(_) => $key,)*
                    Self::Custom(name, _) => name,
                }
            }

            pub(crate) fn inner(&self) -> &dyn $behaviour {
                match self {
                    $(Self::$member(member) => member,)*
                    Self::Custom(_, member) => member.as_ref(),
                }
            }

            pub(crate) fn read<'de, A: serde::de::MapAccess<'de>>(key: &str, map: &mut A) -> Result<Option<Self>, A::Error> {
                Ok(match key {
                    $($key => Some(Self::$member(map.next_value()?)),)*
                    _ => None,
                })
            }

            pub(crate) fn check(&self, checker: &mut $crate::scenario::Checker) {
                checker.at(self.key(), |checker| self.inner().check(checker));
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str(self.key())
            }
        }

        $(impl From<$member> for $name {
            fn from(member: $member) -> Self {
                Self::$member(member)
            }
        })*
    };
}
pub(crate) use choice;
