//! The functions of Kubernetes' CEL environment, and the internal ones that rewritten expressions call.

#[macro_use]
mod binding;
mod collections;
mod comparison;
mod formats;
mod quantities;
mod urls;
mod versions;

use cel::{DeclarationError, Env, extensions};

// CEL source cannot call these, because `@` cannot start an identifier.
/// `(optional, zero)`: the optional's value, or `zero` if it is missing or null.
pub(super) const OR_OMITTED: &str = "@orOmitted";
/// `(value)`: a string, a number or a list of those as quantities.
pub(super) const AS_QUANTITY: &str = "@asQuantity";
/// `(left, right, operator, is_int_or_string)`: a comparison that fails on operands of different types.
pub(super) const STRICT_COMPARISON: &str = "@compare";

pub(super) const QUANTITY_TYPE_NAME: &str = "kubernetes.Quantity";

pub(super) fn create_environment() -> Result<Env, DeclarationError> {
    let mut environment = Env::stdlib();
    for register in [
        extensions::bindings,
        extensions::lists,
        extensions::math,
        extensions::network,
        extensions::sets,
        extensions::strings,
        extensions::two_var_comprehensions,
        collections::register_functions,
        comparison::register_functions,
        formats::register_functions,
        quantities::register_functions,
        urls::register_functions,
        versions::register_functions,
    ] {
        environment.add_extension(register)?;
    }
    Ok(environment)
}
