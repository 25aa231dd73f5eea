//! Declares CEL functions with Rust types for their arguments and results.

use std::{collections::HashMap, sync::Arc};

use cel::{
    ExecutionError, Value,
    common::{
        types::{self, Type},
        value::CowVal,
    },
    objects::OptionalValue,
};

/// A Rust type that a CEL function can return.
pub(super) trait CelResult {
    fn get_cel_type() -> Type;
    fn into_value(self) -> Value;
}

/// A Rust type that a CEL function can also take.
pub(super) trait CelArgument: CelResult + Sized {
    fn from_value(value: Value) -> Option<Self>;
}

macro_rules! bind_type {
    ($type:ty, $cel_type:expr, $pattern:pat => $converted:expr, $into_value:expr) => {
        impl $crate::scenario::conditions::expression::library::binding::CelResult for $type {
            fn get_cel_type() -> cel::common::types::Type {
                $cel_type
            }

            fn into_value(self) -> cel::Value {
                $into_value(self)
            }
        }

        impl $crate::scenario::conditions::expression::library::binding::CelArgument for $type {
            fn from_value(value: cel::Value) -> Option<Self> {
                if let Some($pattern) = Some(value) { $converted } else { None }
            }
        }
    };
}

/// Makes `$type` a CEL type named `$name`.
macro_rules! bind_opaque_type {
    ($type:ty, $name:expr) => {
        impl cel::objects::Opaque for $type {
            fn runtime_type_name(&self) -> &str {
                $name
            }
        }

        bind_type!(
            $type,
            cel::common::types::Type::new_opaque_type($name),
            cel::Value::Opaque(value) => value.downcast_ref::<$type>().cloned(),
            |value| cel::Value::Opaque(std::sync::Arc::new(value))
        );
    };
}

bind_type!(Value, types::DYN_TYPE, value => Some(value), std::convert::identity);
bind_type!(bool, types::BOOL_TYPE, Value::Bool(value) => Some(value), Value::Bool);
bind_type!(i64, types::INT_TYPE, Value::Int(value) => Some(value), Value::Int);
bind_type!(f64, types::DOUBLE_TYPE, Value::Float(value) => Some(value), Value::Float);
bind_type!(String, types::STRING_TYPE, Value::String(value) => Some(Arc::unwrap_or_clone(value)), Value::from);
bind_type!(Vec<u8>, types::BYTES_TYPE, Value::Bytes(value) => Some(Arc::unwrap_or_clone(value)), Value::from);
bind_type!(Vec<Value>, types::LIST_TYPE, Value::List(value) => Some(Arc::unwrap_or_clone(value)), Value::from);

impl<T: CelResult> CelResult for Option<T> {
    fn get_cel_type() -> Type {
        types::OPTIONAL_TYPE
    }

    fn into_value(self) -> Value {
        Value::Opaque(Arc::new(self.map_or_else(OptionalValue::none, |value| OptionalValue::of(value.into_value()))))
    }
}

impl CelResult for HashMap<String, Vec<String>> {
    fn get_cel_type() -> Type {
        types::MAP_TYPE
    }

    fn into_value(self) -> Value {
        self.into()
    }
}

/// The error of a function's body.
pub(super) type FunctionError = Box<dyn std::error::Error>;

pub(super) fn call_function<'b, 'v, T: CelResult>(
    name: &str,
    arguments: &[CowVal<'b, 'v>],
    body: impl FnOnce(&mut dyn Iterator<Item = Value>) -> Result<T, FunctionError>,
) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let values = arguments.iter().map(|argument| Value::try_from(argument.as_ref())).collect::<Result<Vec<_>, _>>()?;
    let result = body(&mut values.into_iter()).map_err(|error| ExecutionError::function_error(name, error))?;
    let boxed: Box<dyn cel::common::value::Val> = result.into_value().try_into()?;
    Ok(CowVal::Owned(boxed))
}

/// Adds functions to `$environment`. The first parameter of a `method` is its receiver. A body may use `?`.
macro_rules! declare_functions {
    ($environment:ident; $($style:ident $name:literal ($($parameter:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$({
        use $crate::scenario::conditions::expression::library::binding::{self, CelResult};
        let function: cel::common::functions::Function = |arguments| {
            binding::call_function::<$result>($name, &arguments, |_values| {
                $(let $parameter: $type = _values.next().and_then(binding::CelArgument::from_value).ok_or("wrong argument type")?;)*
                let result = $body;
                Ok(result)
            })
        };
        let id = concat!(stringify!($style), " ", $name, "(", $(stringify!($type), ",",)* ")");
        declare_functions!(@$style $environment, $name, id, function, <$result>::get_cel_type(), $(<$type>::get_cel_type()),*);
    })*};
    (@function $environment:ident, $name:literal, $id:ident, $function:ident, $result:expr, $($type:expr),*) => {
        $environment.add_overload($name, $id, cel::common::decls::Signature::new(vec![$($type),*]).returns($result), $function)?
    };
    (@method $environment:ident, $name:literal, $id:ident, $function:ident, $result:expr, $receiver:expr $(, $type:expr)*) => {
        let signature = cel::common::decls::Signature::new(vec![$($type),*]).returns($result);
        $environment.add_member_overload($name, $id, $receiver, signature, $function)?
    };
}

/// Adds the comparison methods that Kubernetes gives to an ordered type.
macro_rules! declare_ordering_methods {
    ($environment:ident, $type:ty) => {
        declare_functions! { $environment;
            method "compareTo"(left: $type, right: $type) -> i64 = left.cmp(&right) as i64;
            method "isGreaterThan"(left: $type, right: $type) -> bool = left > right;
            method "isLessThan"(left: $type, right: $type) -> bool = left < right;
        }
    };
}
