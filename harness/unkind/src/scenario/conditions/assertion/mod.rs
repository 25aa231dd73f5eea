//! The `matches` and `cel` fields of a condition, evaluated against one object.

mod pattern;
mod staleness;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

use kube::discovery::ApiResource;
use serde_json::Value;

pub(super) use pattern::{bind_pattern, check_pattern};
use staleness::StatusUsage;

use super::{
    Expression,
    expression::Purpose,
    matcher::{self, Comparison},
    schema::{Schema, SchemaKey},
};
use crate::{
    cluster::describe,
    model::{Error, Result},
    scenario::{Checker, Context},
};

/// The result for one object. Each message starts with the object's `Kind namespace/name`.
#[derive(Debug)]
pub(crate) enum Evaluation {
    Match,
    Mismatch(Error),
    /// The CEL expression has no value for the object, or an untyped field cannot be compared with `matches`.
    Unknown(Error),
    /// The assertion reads a `status` that describes an older generation of the object.
    StaleStatus(Error),
}

/// A compiled `matches` and `cel`. With neither, every object matches.
#[derive(Default)]
pub(crate) struct ObjectAssertion {
    schema: Arc<Schema>,
    pattern: Option<Value>,
    expression: Option<Expression>,
    status_usage: StatusUsage,
}

impl ObjectAssertion {
    /// Reports the validation errors that need no cluster.
    pub(crate) fn check(checker: &mut Checker, matches: Option<&Value>, cel: Option<&str>) {
        if let Some(source) = cel {
            checker.accept("cel", Expression::check(source, Purpose::Predicate));
        }
        if let Some(pattern) = matches {
            checker.require("matches", pattern.is_object(), "this must be a map of fields");
            check_pattern(checker, pattern);
        }
    }

    /// Compiles the assertion for objects of `resource`. The error is invalid if the assertion violates the resource's
    /// schema, and unknown if the schema cannot be read.
    pub(crate) async fn compile(
        context: &Context,
        resource: &ApiResource,
        matches: Option<&Value>,
        cel: Option<&str>,
    ) -> Result<Self> {
        if matches.is_none() && cel.is_none() {
            return Ok(Self::default());
        }
        let variables = context.get_typed_variables();
        SchemaKey::from(resource)
            .compile_with_schema(context, |schema| Self::new(schema, matches, cel, &variables))
            .await
    }

    fn new(
        schema: Arc<Schema>,
        matches: Option<&Value>,
        cel: Option<&str>,
        variables: &BTreeMap<String, Value>,
    ) -> Result<Self> {
        let pattern = matches.map(|pattern| bind_pattern(pattern, &schema)).transpose()?;
        let expression =
            cel.map(|source| Expression::compile(source, Purpose::Predicate, schema.clone(), variables)).transpose()?;
        let status_usage = StatusUsage::new(pattern.as_ref(), expression.as_ref().map(Expression::get_references));
        Ok(Self { schema, pattern, expression, status_usage })
    }

    /// Evaluates the assertion. An error means that the assertion itself is invalid.
    pub(crate) fn evaluate(&self, object: &Value) -> Result<Evaluation> {
        let Some(reason) = self.status_usage.find_stale_reason(object) else {
            return self.evaluate_as_observed(object);
        };
        // No later status can make up for a mismatch outside `status`.
        let mut pattern = self.pattern.clone();
        pattern.as_mut().and_then(Value::as_object_mut).and_then(|fields| fields.shift_remove("status"));
        let expression = self
            .expression
            .as_ref()
            .filter(|expression| expression.get_references().list_status_paths().next().is_none());
        Ok(match self.evaluate_parts(pattern.as_ref(), expression, object)? {
            mismatch @ Evaluation::Mismatch(_) => mismatch,
            _ => Evaluation::StaleStatus(Error::unknown(format!("{} has a stale status: {reason}", describe(object)))),
        })
    }

    /// As [`Self::evaluate`], but takes a stale status for current.
    pub(crate) fn evaluate_as_observed(&self, object: &Value) -> Result<Evaluation> {
        self.evaluate_parts(self.pattern.as_ref(), self.expression.as_ref(), object)
    }

    fn evaluate_parts(
        &self,
        pattern: Option<&Value>,
        expression: Option<&Expression>,
        object: &Value,
    ) -> Result<Evaluation> {
        let (name, mut evaluation) = (describe(object), Evaluation::Match);
        if let Some(pattern) = pattern {
            let create_error = || matcher::describe_mismatch(&name, pattern, object, &self.schema);
            match matcher::compare(pattern, object, &self.schema) {
                Comparison::Different => return Ok(Evaluation::Mismatch(create_error())),
                Comparison::Undecidable => evaluation = Evaluation::Unknown(create_error()),
                Comparison::Equal => {}
            }
        }
        let Some(expression) = expression else { return Ok(evaluation) };
        let source = format!("`{}`", expression.get_source());
        Ok(match expression.evaluate(object) {
            Ok(Value::Bool(true)) => evaluation,
            Ok(Value::Bool(false)) => {
                Evaluation::Mismatch(Error::failed(format!("{name} does not satisfy ")).append_input(source))
            }
            Ok(_) => return Err(Error::invalid(format!("{source} is not true or false"))),
            Err(cause) => {
                let error = Error::unknown(format!("{name} has no value for ")).append_input(source);
                Evaluation::Unknown(error.append_observed(format!(": {cause}")))
            }
        })
    }
}
