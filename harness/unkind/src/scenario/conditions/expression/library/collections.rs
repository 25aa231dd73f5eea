//! Kubernetes' list and regex libraries, and base64.

use std::cmp::Ordering;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use cel::{DeclarationError, Env, Value, objects::OptionalValue};
use regex::Regex;

use super::binding::FunctionError;

pub(super) fn register_functions(environment: &mut Env) -> Result<(), DeclarationError> {
    declare_functions! { environment;
        method "isSorted"(list: Vec<Value>) -> bool = is_sorted(&list)?;
        method "sum"(list: Vec<Value>) -> Value = compute_sum(list)?;
        method "min"(list: Vec<Value>) -> Value = find_extreme(list, Ordering::Less)?;
        method "max"(list: Vec<Value>) -> Value = find_extreme(list, Ordering::Greater)?;
        method "indexOf"(list: Vec<Value>, element: Value) -> i64 =
            list.iter().position(|candidate| *candidate == element).map_or(-1, |index| index as i64);
        method "lastIndexOf"(list: Vec<Value>, element: Value) -> i64 =
            list.iter().rposition(|candidate| *candidate == element).map_or(-1, |index| index as i64);
        method "first"(list: Vec<Value>) -> Option<Value> = list.first().cloned();
        method "last"(list: Vec<Value>) -> Option<Value> = list.last().cloned();
        method "unwrapOpt"(list: Vec<Value>) -> Vec<Value> = unwrap_optionals(&list)?;
        function "optional.unwrap"(list: Vec<Value>) -> Vec<Value> = unwrap_optionals(&list)?;
        method "find"(text: String, pattern: String) -> String =
            Regex::new(&pattern)?.find(&text).map_or("", |matched| matched.as_str()).to_owned();
        method "findAll"(text: String, pattern: String) -> Vec<Value> = find_matches(&text, &pattern, -1)?;
        method "findAll"(text: String, pattern: String, max_count: i64) -> Vec<Value> =
            find_matches(&text, &pattern, max_count)?;
        function "base64.encode"(bytes: Vec<u8>) -> String = BASE64_STANDARD.encode(bytes);
        function "base64.decode"(text: String) -> Vec<u8> =
            base64::prelude::BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('='))?;
    }
    Ok(())
}

fn compare_elements(left: &Value, right: &Value) -> Result<Ordering, FunctionError> {
    left.partial_cmp(right).ok_or_else(|| format!("cannot order {} and {}", left.type_of(), right.type_of()).into())
}

fn is_sorted(list: &[Value]) -> Result<bool, FunctionError> {
    list.windows(2).try_fold(true, |is_sorted, pair| Ok(is_sorted && compare_elements(&pair[0], &pair[1])?.is_le()))
}

fn compute_sum(list: Vec<Value>) -> Result<Value, FunctionError> {
    let mut elements = list.into_iter();
    match elements.next().unwrap_or(Value::Int(0)) {
        first @ (Value::Int(_) | Value::UInt(_) | Value::Float(_) | Value::Duration(_)) => {
            Ok(elements.try_fold(first, |sum, element| sum + element)?)
        }
        other => Err(format!("expected numbers or durations, got {}", other.type_of()).into()),
    }
}

fn find_extreme(list: Vec<Value>, direction: Ordering) -> Result<Value, FunctionError> {
    let mut elements = list.into_iter();
    let first = elements.next().ok_or("the list is empty")?;
    elements.try_fold(first, |best, element| {
        Ok(if compare_elements(&element, &best)? == direction { element } else { best })
    })
}

fn unwrap_optionals(list: &[Value]) -> Result<Vec<Value>, FunctionError> {
    let optionals = list.iter().map(<&OptionalValue>::try_from).collect::<Result<Vec<_>, _>>()?;
    Ok(optionals.into_iter().filter_map(|optional| optional.value().cloned()).collect())
}

/// A negative `max_count` means all matches.
fn find_matches(text: &str, pattern: &str, max_count: i64) -> Result<Vec<Value>, FunctionError> {
    let max_count = usize::try_from(max_count).unwrap_or(usize::MAX);
    Ok(Regex::new(pattern)?.find_iter(text).take(max_count).map(|matched| matched.as_str().into()).collect())
}
