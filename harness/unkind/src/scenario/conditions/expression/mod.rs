//! CEL expressions over an object.

mod analysis;
mod calls;
mod library;
#[cfg(test)]
mod tests;
mod types;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, LazyLock},
    time::Duration,
};

use cel::{Deadline, Env, ExecutionError, IdedExpr};
use serde_json::Value;

use analysis::Analyzer;
pub(super) use analysis::References;

use super::{matcher, schema::Schema};
use crate::{
    model::{Error, Result},
    redaction::truncate_redacted,
};

const MAX_SOURCE_BYTES: usize = 10_000;
const MAX_ERROR_BYTES: usize = 500;
const PARSER_STACK_BYTES: usize = 256 << 20;
const EVALUATION_TIMEOUT: Duration = Duration::from_secs(1);
static ENVIRONMENT: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(library::create_environment().expect("no two overloads conflict")));

/// What an expression's value is used for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// A boolean that depends on the object.
    Predicate,
    /// A string, a number or a boolean for a variable.
    Capture,
}

/// An expression in which `object` (or `self`) is the object, and `vars` has the variables.
pub(crate) struct Expression {
    source: String,
    tree: IdedExpr,
    references: References,
    variables: cel::Value,
}

impl Expression {
    /// Parses `source` and checks it against the types of the object and of `variables`.
    pub(crate) fn compile(
        source: &str,
        purpose: Purpose,
        schema: Arc<Schema>,
        variables: &BTreeMap<String, Value>,
    ) -> Result<Self> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(Error::invalid(format!("a CEL expression may have up to {MAX_SOURCE_BYTES} bytes")));
        }
        let parse_and_analyze = || {
            let mut tree = ENVIRONMENT.parser().parse(source).map_err(|errors| {
                let first = errors.errors.first().map(|error| format!("{} (at character {})", error.msg, error.pos.1));
                Error::invalid(format!("bad CEL expression: {}", first.unwrap_or_default()))
            })?;
            let mut analyzer = Analyzer::new(schema, variables);
            analyzer.analyze(&mut tree)?.require_result(purpose)?;
            Ok((tree, analyzer.references))
        };
        // The parser reaches its own limit on nesting only past the end of an ordinary stack.
        let (tree, references) = std::thread::scope(|scope| -> Result<_> {
            let parser =
                std::thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, parse_and_analyze);
            parser.map_err(Error::inconclusive)?.join().map_err(|_| Error::invalid("bad CEL expression"))?
        })?;
        let variables = convert_to_cel(&variables.clone().into_iter().collect());
        Ok(Self { source: source.trim().into(), tree, references, variables })
    }

    fn compile_untyped(source: &str, purpose: Purpose) -> Result<Self> {
        Self::compile(source, purpose, Arc::default(), &BTreeMap::new())
    }

    /// Finds the errors that no object and no variable could remove.
    pub(crate) fn check(source: &str, purpose: Purpose) -> Result<()> {
        let expression = Self::compile_untyped(source, purpose)?;
        // `x || true` has a value even though `object` and `vars` are unbound.
        let is_constant = || !expression.references.reads_object || expression.execute(None).is_ok();
        if purpose == Purpose::Predicate && is_constant() {
            return Err(Error::invalid("the CEL expression does not depend on `object`, so it asserts nothing")
                .with_hint("compare a field of `object`; to assert only that the object exists, remove `cel`"));
        }
        Ok(())
    }

    /// Returns each `NAME` that `source` reads as `vars.NAME` without testing its presence.
    pub(crate) fn list_required_variables(source: &str) -> BTreeSet<String> {
        let expression = source.contains("vars").then(|| Self::compile_untyped(source, Purpose::Capture).ok());
        let references = expression.flatten().map(|expression| expression.references).unwrap_or_default();
        &references.variable_names - &references.tested_variable_names
    }

    pub(crate) fn get_source(&self) -> &str {
        &self.source
    }

    pub(super) fn get_references(&self) -> &References {
        &self.references
    }

    fn execute(&self, object: Option<&Value>) -> Result<cel::Value, ExecutionError> {
        let deadline = Deadline::after(EVALUATION_TIMEOUT);
        let mut context = cel::Context::with_env(ENVIRONMENT.clone());
        if let Some(object) = object.map(convert_to_cel) {
            if self.source.contains("self") {
                context.add_variable_from_value("self", object.clone());
            }
            context.add_variable_from_value("object", object);
            context.add_variable_from_value("vars", self.variables.clone());
        }
        context.set_interrupt(&deadline);
        context.resolve(&self.tree)
    }

    /// Returns the expression's value. The error is unknown: it has none for `object`, as when a field is missing.
    pub(crate) fn evaluate(&self, object: &Value) -> Result<Value> {
        let convert_error = |error: ExecutionError| {
            let is_key_from_source =
                matches!(&error, ExecutionError::NoSuchKey(key) if self.source.contains(key.as_str()));
            if matcher::is_sensitive(object) && !is_key_from_source {
                return Error::unknown("it fails, in a way that cannot be shown without the Secret's values");
            }
            Error::unknown(truncate_redacted(&error.to_string(), MAX_ERROR_BYTES))
        };
        self.execute(Some(object)).map_err(convert_error).and_then(|value| convert_to_json(&value))
    }
}

/// Through serde, whole numbers would become `uint`, to which `1` cannot be added.
fn convert_to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(boolean) => cel::Value::Bool(*boolean),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or_default()), cel::Value::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(convert_to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), convert_to_cel(field))).collect::<HashMap<_, _>>().into()
        }
    }
}

fn convert_to_json(value: &cel::Value) -> Result<Value> {
    Ok(match value {
        cel::Value::Bool(boolean) => (*boolean).into(),
        cel::Value::Int(number) => (*number).into(),
        cel::Value::UInt(number) => (*number).into(),
        cel::Value::Float(number) if number.is_finite() => (*number).into(),
        cel::Value::String(text) => text.as_str().into(),
        other => {
            let type_name = other.type_of();
            return Err(Error::unknown(format!(
                "its value is a {type_name}, not a string, a finite number or a boolean"
            )));
        }
    })
}
