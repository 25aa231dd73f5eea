//! The types of an object's fields, from the cluster's OpenAPI v3 documents and CRDs.

mod loader;
mod omitted;
mod openapi;

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::Value;

pub(crate) use loader::SchemaKey;
#[cfg(test)]
pub(super) use openapi::tests::create_widget_schema;

use crate::model::{Error, Result, build_unknown_name_error};

static UNTYPED_FIELD: LazyLock<Field> = LazyLock::new(|| Field::new(Arc::default()));

/// The type of a value.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) enum Schema {
    /// No type is declared.
    #[default]
    Any,
    Boolean,
    Integer,
    Number,
    /// With no `enum_values`, any string.
    String {
        enum_values: Vec<String>,
        is_base64: bool,
    },
    IntOrString,
    Quantity,
    List(Arc<Schema>),
    /// `additional` is the type of every key that is not in `fields`.
    Object {
        fields: BTreeMap<String, Field>,
        additional: Option<Field>,
    },
    /// A CEL type that JSON lacks, by its name.
    Native(String),
}

/// A member of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Field {
    pub schema: Arc<Schema>,
    /// The value that the field has when the API omits it from its parent.
    pub omitted_value: Option<Value>,
    /// Whether the API serializes the field even when it is empty.
    pub is_always_present: bool,
}

impl Field {
    pub(super) fn new(schema: Arc<Schema>) -> Self {
        Self { schema, omitted_value: None, is_always_present: false }
    }
}

impl Schema {
    pub(super) const STRING: Self = Self::String { enum_values: Vec::new(), is_base64: false };

    /// Returns the field `name`, or `None` if a value of this type cannot have it.
    pub(super) fn get_field(&self, name: &str) -> Option<&Field> {
        match self {
            Self::Any => Some(&UNTYPED_FIELD),
            Self::Object { fields, additional } => fields.get(name).or(additional.as_ref()),
            _ => None,
        }
    }

    /// As `get_field`, with an error that names the field below `parent_path`.
    pub(super) fn require_field(&self, parent_path: &str, name: &str) -> Result<&Field> {
        self.get_field(name).ok_or_else(|| match self {
            Self::Object { fields, .. } if parent_path.is_empty() => {
                build_unknown_name_error("field", name, fields.keys())
            }
            Self::Object { fields, .. } => {
                build_unknown_name_error("field", name, fields.keys()).add_context(parent_path)
            }
            _ => Error::invalid(format!("`{parent_path}` is {}, which has no field `{name}`", self.describe_type())),
        })
    }

    /// Returns the type of a list's elements, or of a map's values.
    pub(super) fn get_element_schema(&self) -> Arc<Self> {
        match self {
            Self::List(element) => element.clone(),
            Self::Object { fields, additional: Some(value) } if fields.is_empty() => value.schema.clone(),
            _ => Arc::default(),
        }
    }

    /// Whether this is a map with arbitrary keys and typed values, such as `labels`.
    pub(super) fn is_map(&self) -> bool {
        matches!(self, Self::Object { .. }) && *self.get_element_schema() != Self::Any
    }

    /// Rejects a string that the field at `path` can never hold.
    pub(super) fn validate_string(&self, path: &str, text: &str) -> Result<()> {
        match self {
            // The message leaves out the value, which is usually that of a Secret.
            Self::String { is_base64: true, .. } if BASE64_STANDARD.decode(text).is_err() => {
                Err(Error::invalid(format!("`{path}` holds base64, and the expected value is not base64"))
                    .with_hint("encode the value, or use `base64.decode()` in `cel`"))
            }
            Self::String { enum_values, .. }
                if !enum_values.is_empty() && !text.is_empty() && !enum_values.iter().any(|value| value == text) =>
            {
                Err(build_unknown_name_error("value", text, enum_values).add_context(path))
            }
            Self::Quantity if super::quantity::Quantity::parse(text).is_none() => {
                Err(Error::invalid(format!("`{path}` is a quantity, such as 500m or 1Gi, got `{text}`")))
            }
            _ => Ok(()),
        }
    }

    /// Returns the type's name with its article, for messages.
    pub(super) fn describe_type(&self) -> String {
        match self {
            Self::Any => "an untyped value",
            Self::Boolean => "a boolean",
            Self::Integer => "an integer",
            Self::Number => "a number",
            Self::String { .. } => "a string",
            Self::IntOrString => "an integer or a string",
            Self::Quantity => "a quantity",
            Self::List(_) => "a list",
            Self::Object { .. } => "a map",
            Self::Native(name) => return format!("a {name}"),
        }
        .into()
    }
}
