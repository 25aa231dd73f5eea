//! The internal functions that give field selection and comparison their typed meaning.

use std::cmp::Ordering;

use cel::{
    DeclarationError, Env, ExecutionError, Value,
    common::{
        ast::operators,
        types::{BOOL_TYPE, CelBool, CelList, CelOptional, CelString, DYN_TYPE, Kind, OPTIONAL_TYPE, STRING_TYPE},
        value::{CowVal, Val},
    },
};

use super::{OR_OMITTED, QUANTITY_TYPE_NAME, STRICT_COMPARISON, binding::CelArgument};
use crate::scenario::conditions::quantity::Quantity;

pub(super) fn register_functions(environment: &mut Env) -> Result<(), DeclarationError> {
    environment.add_overload(OR_OMITTED, OR_OMITTED, vec![OPTIONAL_TYPE, DYN_TYPE], unwrap_or_omitted)?;
    let parameters = vec![DYN_TYPE, DYN_TYPE, STRING_TYPE, BOOL_TYPE];
    environment.add_overload(STRICT_COMPARISON, STRICT_COMPARISON, parameters, compare_strictly)
}

fn unwrap_or_omitted<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let zero = arguments.remove(1);
    let value = arguments[0].downcast_ref::<CelOptional>().and_then(CelOptional::option);
    let value = value.filter(|value| value.get_type().kind() != Kind::NullType);
    Ok(value.map_or(zero, |value| CowVal::Owned(value.clone_as_boxed())))
}

fn compare_strictly<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let (left, right) = (arguments[0].as_ref(), arguments[1].as_ref());
    let operator = arguments[2].downcast_ref::<CelString>().map_or("", CelString::inner);
    let is_int_or_string = arguments[3].downcast_ref::<CelBool>().is_some_and(|flag| *flag.inner());
    let result = match operator {
        operators::EQUALS => test_equality(left, right, is_int_or_string)?,
        operators::NOT_EQUALS => !test_equality(left, right, is_int_or_string)?,
        operators::IN => test_membership(left, right, is_int_or_string)?,
        operators::LESS => compute_ordering(left, right)?.is_lt(),
        operators::LESS_EQUALS => compute_ordering(left, right)?.is_le(),
        operators::GREATER => compute_ordering(left, right)?.is_gt(),
        _ => compute_ordering(left, right)?.is_ge(),
    };
    Ok(CowVal::owned(CelBool::from(result)))
}

/// Fails for strings such as `'9'` and `'10'`, whose order as text contradicts their order as numbers or quantities.
fn compute_ordering(left: &dyn Val, right: &dyn Val) -> Result<Ordering, ExecutionError> {
    if left.get_type().name() == QUANTITY_TYPE_NAME {
        return Ok(get_quantity(left)?.cmp(&get_quantity(right)?));
    }
    let comparer = left.as_comparer().ok_or_else(|| ExecutionError::function_error("<", "the operand has no order"))?;
    let ordering = comparer.compare(right)?;
    let parse = |value: &dyn Val| Quantity::parse(value.downcast_ref::<CelString>()?.inner());
    if parse(left).zip(parse(right)).is_some_and(|(left, right)| left.cmp(&right) != ordering) {
        let message = "these strings are in another order as text than by value; use `int()` or `quantity()`";
        return Err(ExecutionError::function_error("<", message));
    }
    Ok(ordering)
}

fn get_quantity(value: &dyn Val) -> Result<Quantity, ExecutionError> {
    Quantity::from_value(value.try_into()?).ok_or_else(|| ExecutionError::UnexpectedType {
        got: value.get_type().name().into(),
        want: QUANTITY_TYPE_NAME.into(),
    })
}

/// CEL's own `==` is false for a string and a number, whatever their values. In an int-or-string field, a name does
/// differ from every number.
fn test_equality(left: &dyn Val, right: &dyn Val, is_int_or_string: bool) -> Result<bool, ExecutionError> {
    let conflicts = |text: &dyn Val, other: &dyn Val| {
        text.downcast_ref::<CelString>()
            .is_some_and(|text| !is_int_or_string || text.inner().trim().parse::<f64>().is_ok())
            && !matches!(other.get_type().kind(), Kind::String | Kind::NullType)
    };
    if conflicts(left, right) || conflicts(right, left) {
        let message = format!("cannot compare {} with {}", left.get_type().name(), right.get_type().name());
        return Err(ExecutionError::function_error("==", message));
    }
    Ok(left.equals(right))
}

fn test_membership(element: &dyn Val, container: &dyn Val, is_int_or_string: bool) -> Result<bool, ExecutionError> {
    if let Some(list) = container.downcast_ref::<CelList>() {
        let results = list.inner().iter().map(|candidate| test_equality(element, candidate.as_ref(), is_int_or_string));
        return results
            .reduce(|first, next| if first == Ok(false) || next == Ok(true) { next } else { first })
            .unwrap_or(Ok(false));
    }
    match container.as_container() {
        Some(container) => container.contains(element),
        None => Err(ExecutionError::unsupported_target_type(Value::try_from(container)?)),
    }
}
