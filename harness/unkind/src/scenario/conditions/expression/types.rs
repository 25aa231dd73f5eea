//! The static types of CEL subexpressions.

use std::sync::{Arc, LazyLock};

use cel::common::types::{Kind, OPTIONAL_TYPE, Type};
use serde_json::Value;

use super::Purpose;
use crate::{
    model::{Error, Result},
    scenario::conditions::schema::Schema,
};

/// The type of `[]`, which is recognized by its address.
static EMPTY_LIST: LazyLock<Arc<Schema>> = LazyLock::new(|| Arc::new(Schema::List(Arc::default())));

/// What is known about a subexpression before evaluation.
#[derive(Clone, Default)]
pub(super) struct StaticType {
    pub schema: Arc<Schema>,
    /// The field that the value comes from, without list indices, as in `object.status.conditions.type`.
    pub path: String,
    /// Whether the value is wrapped in a CEL optional.
    pub is_optional: bool,
    /// The strings that the value consists of, if it is a literal, a variable or a list of those.
    pub known_strings: Vec<String>,
}

impl From<Schema> for StaticType {
    fn from(schema: Schema) -> Self {
        Self { schema: Arc::new(schema), ..Self::default() }
    }
}

impl StaticType {
    pub(super) fn from_json(value: &Value) -> Self {
        match value {
            Value::Bool(_) => Schema::Boolean.into(),
            Value::Number(number) if number.is_i64() => Schema::Integer.into(),
            Value::Number(_) => Schema::Number.into(),
            Value::String(text) => Self { known_strings: vec![text.clone()], ..Schema::STRING.into() },
            _ => Self::default(),
        }
    }

    /// Converts the declared result type of a function.
    pub(super) fn from_declaration(declared: &Type) -> Self {
        match declared.kind() {
            Kind::Boolean => Schema::Boolean.into(),
            Kind::Int => Schema::Integer.into(),
            Kind::UInt | Kind::Double => Schema::Number.into(),
            Kind::String => Schema::STRING.into(),
            Kind::List => Schema::List(Arc::default()).into(),
            Kind::Opaque if declared.name() == OPTIONAL_TYPE.name() => Self { is_optional: true, ..Self::default() },
            Kind::Bytes | Kind::Duration | Kind::Timestamp | Kind::Opaque => {
                Schema::Native(declared.name().into()).into()
            }
            _ => Self::default(),
        }
    }

    pub(super) fn from_elements(elements: Vec<Self>) -> Self {
        let known_strings = elements.iter().flat_map(|element| element.known_strings.clone()).collect();
        let Some(element) = elements.into_iter().reduce(Self::merge) else {
            return Self { schema: EMPTY_LIST.clone(), ..Self::default() };
        };
        let schema = if element.is_optional { Arc::default() } else { element.schema };
        Self { path: element.path, known_strings, ..Schema::List(schema).into() }
    }

    /// Returns the type of a value that is either `self` or `other`.
    pub(super) fn merge(self, other: Self) -> Self {
        let is_empty_list = |operand: &Self| Arc::ptr_eq(&operand.schema, &EMPTY_LIST);
        let merged = match (self, other) {
            (empty, list) | (list, empty) if is_empty_list(&empty) && matches!(*list.schema, Schema::List(_)) => list,
            (left, right) if left.schema == right.schema && left.is_optional == right.is_optional => left,
            _ => Self::default(),
        };
        Self { known_strings: Vec::new(), ..merged }
    }

    pub(super) fn get_element_type(&self) -> Self {
        Self { schema: self.schema.get_element_schema(), ..self.clone() }
    }

    /// Whether the value can be an argument of the `declared` type.
    pub(super) fn is_assignable_to(&self, declared: &Type) -> bool {
        match (&*self.schema, declared.kind()) {
            (_, Kind::Dyn | Kind::TypeParam) => true,
            _ if self.is_optional => declared.name() == OPTIONAL_TYPE.name(),
            (Schema::Native(name), _) => name == declared.name(),
            (Schema::Any, _)
            | (Schema::Boolean, Kind::Boolean)
            | (Schema::Integer, Kind::Int)
            | (Schema::Number, Kind::Int | Kind::UInt | Kind::Double)
            | (Schema::String { .. }, Kind::String)
            | (Schema::IntOrString | Schema::Quantity, Kind::Int | Kind::String)
            | (Schema::List(_), Kind::List)
            | (Schema::Object { .. }, Kind::Map) => true,
            _ => false,
        }
    }

    /// Rejects a comparison that has the same result for every object, because of its operands' types.
    pub(super) fn require_comparable(&self, other: &Self) -> Result<()> {
        if !self.is_comparable(other) && !other.is_comparable(self) {
            let error = Error::invalid(format!("cannot compare {} with {}", self.describe(), other.describe()));
            return Err(error.with_hint(match self.is_optional || other.is_optional {
                true => "unwrap the optional with `orValue()`",
                false => "convert one side, as with `int()`, `string()` or `timestamp()`",
            }));
        }
        for (field, operand) in [(self, other), (other, self)] {
            operand.known_strings.iter().try_for_each(|text| field.schema.validate_string(&field.path, text))?;
        }
        Ok(())
    }

    fn is_comparable(&self, other: &Self) -> bool {
        match (&*self.schema, &*other.schema) {
            (Schema::Any, _) if !self.is_optional => true,
            _ if self.is_optional != other.is_optional => false,
            (Schema::Native(left), Schema::Native(right)) => left == right,
            (Schema::Quantity, Schema::Native(name)) => name == super::library::QUANTITY_TYPE_NAME,
            (Schema::List(_), Schema::List(_)) => self.get_element_type().is_comparable(&other.get_element_type()),
            (Schema::Any, _)
            | (Schema::Number, Schema::Integer)
            | (Schema::IntOrString | Schema::Quantity, Schema::Integer | Schema::Number | Schema::String { .. })
            | (Schema::Quantity, Schema::IntOrString) => true,
            (left, right) => std::mem::discriminant(left) == std::mem::discriminant(right),
        }
    }

    /// Rejects an expression of this type if its value can never serve `purpose`.
    pub(super) fn require_result(&self, purpose: Purpose) -> Result<()> {
        let (is_valid, expected) = match purpose {
            Purpose::Predicate => (matches!(*self.schema, Schema::Any | Schema::Boolean), "true or false"),
            Purpose::Capture => (
                !matches!(*self.schema, Schema::List(_) | Schema::Object { .. } | Schema::Native(_)),
                "a string, a number or a boolean",
            ),
        };
        if is_valid && !self.is_optional {
            return Ok(());
        }
        Err(Error::invalid(format!("the CEL expression gives {}, which is not {expected}", self.describe())))
    }

    pub(super) fn describe(&self) -> String {
        let type_name = if self.is_optional { "an optional".into() } else { self.schema.describe_type() };
        if self.path.is_empty() { type_name } else { format!("`{}` ({type_name})", self.path) }
    }
}
