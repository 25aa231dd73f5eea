//! Checks the operators and function calls of a CEL syntax tree, and rewrites comparisons to respect field types.

use cel::common::{
    ast::{CallExpr, Expr, LiteralValue, operators},
    types::BOOL_TYPE,
};

use super::{
    ENVIRONMENT,
    analysis::{Analyzer, create_call, restore_selection},
    library::{AS_QUANTITY, STRICT_COMPARISON},
    types::StaticType,
};
use crate::{
    model::{Error, ErrorContext, Result, suggest_name},
    scenario::conditions::schema::Schema,
};

/// The candidates for a suggestion. The environment cannot list its functions.
const COMMON_FUNCTIONS: &str = "all contains distinct duration endsWith exists exists_one filter find findAll has \
    hasValue indexOf int isGreaterThan isLessThan isSorted join lowerAscii map matches orValue quantity replace semver \
    sets.contains size sort split startsWith string substring timestamp trim upperAscii";

impl Analyzer<'_> {
    pub(super) fn analyze_call(&mut self, call: &mut CallExpr) -> Result<StaticType> {
        if call.target.is_some() || call.func_name.starts_with(char::is_alphabetic) {
            return self.analyze_function(call);
        }
        let operands = call.args.iter_mut().map(|operand| self.analyze(operand)).collect::<Result<Vec<_>>>()?;
        Ok(match (call.func_name.as_str(), &operands[..]) {
            (operators::CONDITIONAL, [condition, left, right]) => {
                require_boolean(condition)?;
                left.clone().merge(right.clone())
            }
            (operators::LOGICAL_AND | operators::LOGICAL_OR | operators::LOGICAL_NOT, _) => {
                operands.iter().try_for_each(require_boolean)?;
                Schema::Boolean.into()
            }
            (operators::IN, [element, container]) => {
                match *container.schema {
                    Schema::Any | Schema::List(_) => rewrite_comparison(call, element, &container.get_element_type())?,
                    Schema::Object { .. } => {
                        element.require_comparable(&Schema::STRING.into())?;
                        for name in &element.known_strings {
                            container.schema.require_field(&container.path, name)?;
                        }
                    }
                    _ => {
                        return Err(Error::invalid(format!(
                            "`in` needs a list or a map, got {}",
                            container.describe()
                        )));
                    }
                }
                Schema::Boolean.into()
            }
            (
                operators::EQUALS
                | operators::NOT_EQUALS
                | operators::LESS
                | operators::LESS_EQUALS
                | operators::GREATER
                | operators::GREATER_EQUALS,
                [left, right],
            ) => {
                rewrite_comparison(call, left, right)?;
                Schema::Boolean.into()
            }
            (_, [left, right]) => {
                let result = left.clone().merge(right.clone());
                match *result.schema {
                    Schema::List(_) => result,
                    Schema::Integer | Schema::Number => StaticType { path: String::new(), ..result },
                    Schema::String { .. } => Schema::STRING.into(),
                    _ => StaticType::default(),
                }
            }
            _ => StaticType::default(),
        })
    }

    fn analyze_function(&mut self, call: &mut CallExpr) -> Result<StaticType> {
        let namespace = call.target.as_ref().and_then(|target| self.get_qualified_name(target));
        let qualified_name = namespace.map(|namespace| format!("{namespace}.{}", call.func_name));
        let is_namespaced = qualified_name.as_ref().is_some_and(|name| ENVIRONMENT.function(name).is_some());
        let name = if is_namespaced { qualified_name.as_ref() } else { None }.unwrap_or(&call.func_name).clone();
        let Some(function) = ENVIRONMENT.function(&name) else {
            return Err(create_unknown_function_error(&qualified_name.unwrap_or(name)));
        };
        let receiver = call.target.as_deref_mut().filter(|_| !is_namespaced);
        let is_method = receiver.is_some();
        let arguments = receiver.into_iter().chain(&mut call.args).map(|argument| self.analyze(argument));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;

        let overloads = function.overloads().filter(|overload| {
            overload.is_member_function() == is_method
                && overload.arg_types().len() == arguments.len()
                && overload.arg_types().zip(&arguments).all(|(declared, argument)| argument.is_assignable_to(declared))
        });
        let result =
            overloads.map(|overload| StaticType::from_declaration(overload.result_type())).reduce(StaticType::merge);
        let result = result.ok_or_else(|| {
            let style = if is_method { "method" } else { "function" };
            let arguments = arguments.iter().map(StaticType::describe).collect::<Vec<_>>().join(", ");
            Error::invalid(format!("no CEL {style} `{name}` takes ({arguments})"))
        })?;
        Ok(match (name.as_str(), &arguments[..]) {
            ("matches" | "find" | "findAll", [_, pattern, ..]) => {
                for pattern in &pattern.known_strings {
                    regex::Regex::new(pattern).or_invalid(format_args!("bad regex in `{name}`"))?;
                }
                result
            }
            ("max" | "min" | "sort" | "isSorted", [list]) if *list.schema.get_element_schema() == Schema::Quantity => {
                return Err(Error::invalid(format!(
                    "`{name}` would order the quantities of {} as text",
                    list.describe()
                ))
                .with_hint("compare each one, with `all()` or `exists()`"));
            }
            // The default may lie outside the field's enum.
            ("orValue", [optional, _]) if matches!(*optional.schema, Schema::String { .. }) => Schema::STRING.into(),
            ("value" | "orValue", [optional, ..]) => StaticType { is_optional: false, ..optional.clone() },
            ("distinct" | "reverse" | "slice" | "sort" | "@sortByAssociatedKeys", [list, ..])
                if matches!(*list.schema, Schema::List(_)) =>
            {
                list.clone()
            }
            _ => result,
        })
    }
}

fn require_boolean(operand: &StaticType) -> Result<()> {
    match operand.is_assignable_to(&BOOL_TYPE) {
        true => Ok(()),
        false => Err(Error::invalid(format!("a CEL condition must be true or false, got {}", operand.describe()))),
    }
}

fn create_unknown_function_error(name: &str) -> Error {
    let error = Error::invalid(format!("unknown CEL function `{name}`"));
    match suggest_name(name, COMMON_FUNCTIONS.split(' ')) {
        Some(macro_name) if macro_name == name => error.with_hint(format!("the macro `{name}` takes other arguments")),
        Some(likely) => error.with_hint(format!("did you mean `{likely}`?")),
        None => error,
    }
}

/// Checks the comparison `call`, and makes it compare quantities by value and fail on operands of different types.
/// For `in`, `right` is the type of the list's elements.
fn rewrite_comparison(call: &mut CallExpr, left: &StaticType, right: &StaticType) -> Result<()> {
    left.require_comparable(right)?;
    if call.args.iter().any(|operand| operand.expr == Expr::Literal(LiteralValue::Null)) {
        call.args.iter_mut().for_each(restore_selection);
        return Ok(());
    }
    let has_map_literal =
        call.args.iter().any(|operand| matches!(&operand.expr, Expr::Map(map) if !map.entries.is_empty()));
    if let Some(map) =
        [left, right].into_iter().find(|operand| *operand.schema.get_element_schema() == Schema::Quantity)
        && has_map_literal
    {
        return Err(Error::invalid(format!("the quantities of {} would be compared as text", map.describe()))
            .with_hint("compare each one, or use `matches`"));
    }
    let has_operand = |schema| [left, right].iter().any(|operand| *operand.schema == schema && !operand.is_optional);
    let is_quantity = has_operand(Schema::Quantity);
    if is_quantity {
        for operand in &mut call.args {
            operand.expr = create_call(AS_QUANTITY, [std::mem::take(&mut operand.expr)]);
        }
    }
    let may_be_strings = [left, right]
        .iter()
        .all(|operand| matches!(*operand.schema, Schema::Any | Schema::IntOrString | Schema::String { .. }));
    if is_quantity
        || may_be_strings
        || [operators::EQUALS, operators::NOT_EQUALS, operators::IN].contains(&call.func_name.as_str())
    {
        let operator = std::mem::replace(&mut call.func_name, STRICT_COMPARISON.into());
        let options =
            [LiteralValue::String(operator.into()), LiteralValue::Boolean(has_operand(Schema::IntOrString).into())];
        call.args.extend(options.map(|literal| cel::IdedExpr { id: 0, expr: Expr::Literal(literal) }));
    }
    Ok(())
}
