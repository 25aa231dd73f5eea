//! Kubernetes' quantity library.

use cel::{DeclarationError, Env, Value};

use super::{
    QUANTITY_TYPE_NAME,
    binding::{CelArgument, CelResult, FunctionError},
};
use crate::scenario::conditions::quantity::{NANOS_PER_UNIT, Quantity};

bind_opaque_type!(Quantity, QUANTITY_TYPE_NAME);

pub(super) fn register_functions(environment: &mut Env) -> Result<(), DeclarationError> {
    declare_functions! { environment;
        // It also takes a number, which is how a custom resource may store a quantity.
        function "quantity"(value: Value) -> Quantity = convert_to_quantity(value)?;
        function "isQuantity"(value: Value) -> bool = convert_to_quantity(value).is_ok();
        function "@asQuantity"(value: Value) -> Value = convert_operand(value)?;
        function "sign"(quantity: Quantity) -> i64 = quantity.0.signum() as i64;
        method "sign"(quantity: Quantity) -> i64 = quantity.0.signum() as i64;
        method "isInteger"(quantity: Quantity) -> bool = convert_to_integer(quantity).is_some();
        method "asInteger"(quantity: Quantity) -> i64 =
            convert_to_integer(quantity).ok_or("the quantity is not a 64-bit integer")?;
        method "asApproximateFloat"(quantity: Quantity) -> f64 = quantity.0 as f64 / NANOS_PER_UNIT as f64;
        method "add"(left: Quantity, right: Value) -> Quantity =
            Quantity(left.0.checked_add(convert_to_quantity(right)?.0).ok_or("overflow")?);
        method "sub"(left: Quantity, right: Value) -> Quantity =
            Quantity(left.0.checked_sub(convert_to_quantity(right)?.0).ok_or("overflow")?);
    }
    declare_ordering_methods!(environment, Quantity);
    Ok(())
}

fn convert_to_quantity(value: Value) -> Result<Quantity, FunctionError> {
    let text = match value {
        Value::String(text) => text.to_string(),
        Value::Int(number) => number.to_string(),
        Value::UInt(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        other => return Quantity::from_value(other).ok_or("expected a string, a number or a quantity".into()),
    };
    Quantity::parse(&text).ok_or_else(|| format!("`{text}` is not a quantity").into())
}

fn convert_operand(value: Value) -> Result<Value, FunctionError> {
    match value {
        Value::List(list) => Ok(list.iter().cloned().map(convert_operand).collect::<Result<Vec<_>, _>>()?.into()),
        scalar => convert_to_quantity(scalar).map(Quantity::into_value),
    }
}

fn convert_to_integer(quantity: Quantity) -> Option<i64> {
    i64::try_from(quantity.0 / NANOS_PER_UNIT).ok().filter(|_| quantity.0 % NANOS_PER_UNIT == 0)
}
