//! Checks the names and field paths of a CEL syntax tree, and rewrites it so that an omitted field has its zero value.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, ListExpr, LiteralValue, MapExpr, operators},
};
use serde_json::Value;

use super::{ENVIRONMENT, library::OR_OMITTED, types::StaticType};
use crate::{
    model::{Error, Result, build_unknown_name_error},
    scenario::conditions::schema::Schema,
};

const OBJECT_PATH: &str = "object";
const VARIABLES_PATH: &str = "vars";
const STATUS_PREFIX: &str = "object.status.";

/// What an expression reads.
#[derive(Default)]
pub(crate) struct References {
    pub reads_object: bool,
    /// The values of its string literals and string variables.
    pub strings: BTreeSet<String>,
    pub variable_names: BTreeSet<String>,
    /// The variables that it reads with `has()` or `.?`.
    pub tested_variable_names: BTreeSet<String>,
    field_paths: BTreeSet<String>,
}

impl References {
    /// Returns the paths below `object.status` that the expression reads, without that prefix.
    pub(crate) fn list_status_paths(&self) -> impl Iterator<Item = &str> {
        self.field_paths.iter().filter_map(|path| path.strip_prefix(STATUS_PREFIX))
    }
}

pub(super) struct Analyzer<'a> {
    /// The identifiers in scope, innermost last.
    scope: Vec<(String, StaticType)>,
    variables: &'a BTreeMap<String, Value>,
    /// The bound names whose list must not be omitted.
    required_bindings: BTreeSet<String>,
    pub references: References,
}

impl<'a> Analyzer<'a> {
    pub(super) fn new(schema: Arc<Schema>, variables: &'a BTreeMap<String, Value>) -> Self {
        let object = StaticType { schema, path: OBJECT_PATH.into(), ..StaticType::default() };
        let vars = StaticType { path: VARIABLES_PATH.into(), ..StaticType::default() };
        let scope = vec![(OBJECT_PATH.into(), object.clone()), ("self".into(), object), (VARIABLES_PATH.into(), vars)];
        Self { scope, variables, required_bindings: BTreeSet::new(), references: References::default() }
    }

    /// Checks and rewrites `node`, and returns its type.
    pub(super) fn analyze(&mut self, node: &mut IdedExpr) -> Result<StaticType> {
        if self.get_qualified_name(node).is_some_and(|name| ENVIRONMENT.types().find_type(&name).is_some()) {
            return Ok(StaticType::default());
        }
        let static_type = match &mut node.expr {
            Expr::Ident(name) => self.resolve_identifier(name)?,
            Expr::Literal(LiteralValue::Boolean(_)) => Schema::Boolean.into(),
            Expr::Literal(LiteralValue::Int(_)) => Schema::Integer.into(),
            Expr::Literal(LiteralValue::Double(_) | LiteralValue::UInt(_)) => Schema::Number.into(),
            Expr::Literal(LiteralValue::String(text)) => StaticType::from_json(&text.inner().into()),
            Expr::Literal(LiteralValue::Bytes(_)) => Schema::Native("bytes".into()).into(),
            Expr::Literal(LiteralValue::Null) | Expr::Unspecified => StaticType::default(),
            Expr::Select(select) if select.test => {
                let parent = self.analyze(&mut select.operand)?;
                self.resolve_field(&StaticType { is_optional: true, ..parent }, &select.field)?;
                Schema::Boolean.into()
            }
            Expr::Select(select) => {
                let (parent, name) = (self.analyze(&mut select.operand)?, select.field.clone());
                self.select_field(node, &parent, &name)?
            }
            Expr::Call(call)
                if [operators::INDEX, operators::OPT_INDEX, operators::OPT_SELECT].contains(&&*call.func_name) =>
            {
                let mut parent = self.analyze(&mut call.args[0])?;
                parent.is_optional |= call.func_name != operators::INDEX;
                self.analyze(&mut call.args[1])?;
                match &call.args[1].expr {
                    Expr::Literal(LiteralValue::String(name)) => {
                        let name = name.inner().to_owned();
                        self.select_field(node, &parent, &name)?
                    }
                    _ if parent.path == VARIABLES_PATH => StaticType { path: String::new(), ..parent },
                    _ => parent.get_element_type(),
                }
            }
            Expr::Call(call) => self.analyze_call(call)?,
            Expr::Comprehension(comprehension) => self.analyze_comprehension(comprehension)?,
            Expr::List(list) => {
                let elements = list.elements.iter_mut().map(|element| self.analyze(element));
                StaticType::from_elements(elements.collect::<Result<_>>()?)
            }
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.analyze(&mut entry.key)?;
                        self.analyze(&mut entry.value)?;
                    }
                }
                StaticType::default()
            }
            Expr::Struct(literal) => return Err(Error::invalid(format!("unknown CEL type `{}`", literal.type_name))),
        };
        self.references.strings.extend(static_type.known_strings.iter().cloned());
        Ok(static_type)
    }

    /// Returns the dotted name that `node` spells, unless it starts with an identifier in scope.
    pub(super) fn get_qualified_name(&self, node: &IdedExpr) -> Option<String> {
        match &node.expr {
            Expr::Ident(name) => self.scope.iter().all(|(bound, _)| bound != name).then(|| name.clone()),
            Expr::Select(select) if !select.test => {
                Some(format!("{}.{}", self.get_qualified_name(&select.operand)?, select.field))
            }
            _ => None,
        }
    }

    fn resolve_identifier(&mut self, name: &str) -> Result<StaticType> {
        let Some((_, static_type)) = self.scope.iter().rfind(|(bound, _)| bound == name) else {
            let names = self.scope.iter().map(|(bound, _)| bound).filter(|bound| !bound.starts_with(['@', '#']));
            return Err(build_unknown_name_error("CEL name", name, names));
        };
        self.references.reads_object |= static_type.path == OBJECT_PATH;
        Ok(static_type.clone())
    }

    fn resolve_field(&mut self, parent: &StaticType, name: &str) -> Result<StaticType> {
        let field_type = if parent.path == VARIABLES_PATH {
            let References { variable_names, tested_variable_names, .. } = &mut self.references;
            if parent.is_optional { tested_variable_names } else { variable_names }.insert(name.into());
            self.variables.get(name).map(StaticType::from_json).unwrap_or_default()
        } else {
            let parent_path = if parent.path.is_empty() { "the operand" } else { &parent.path };
            StaticType {
                schema: parent.schema.require_field(parent_path, name)?.schema.clone(),
                ..StaticType::default()
            }
        };
        let path = if parent.path.is_empty() { String::new() } else { format!("{}.{name}", parent.path) };
        self.references.field_paths.insert(path.clone());
        Ok(StaticType { path, is_optional: parent.is_optional, ..field_type })
    }

    /// Resolves the selection `node`. Rewrites `parent.name` to `@orOmitted(parent.?name, zero)` if the API omits zero.
    fn select_field(&mut self, node: &mut IdedExpr, parent: &StaticType, name: &str) -> Result<StaticType> {
        let omitted_value = parent.schema.get_field(name).and_then(|field| field.omitted_value.as_ref());
        if let Some(value) = omitted_value.filter(|_| !parent.is_optional) {
            let operand = match std::mem::take(&mut node.expr) {
                Expr::Select(select) => select.operand.expr,
                Expr::Call(mut call) => call.args.swap_remove(0).expr,
                _ => unreachable!("a field is selected with `.` or `[]`"),
            };
            let key = Expr::Literal(LiteralValue::String(name.to_owned().into()));
            let zero = match value {
                Value::Array(_) => Expr::List(ListExpr::default()),
                Value::Object(_) => Expr::Map(MapExpr::default()),
                Value::Bool(_) => Expr::Literal(LiteralValue::Boolean(false.into())),
                _ => Expr::Literal(LiteralValue::Int(0.into())),
            };
            node.expr = create_call(OR_OMITTED, [create_call(operators::OPT_SELECT, [operand, key]), zero]);
        }
        self.resolve_field(parent, name)
    }

    fn analyze_comprehension(&mut self, comprehension: &mut ComprehensionExpr) -> Result<StaticType> {
        let range = self.analyze(&mut comprehension.iter_range)?;
        // `all` over a status list that is not reported yet, such as `containerStatuses`, must not be vacuously true.
        let is_all =
            matches!(&comprehension.loop_step.expr, Expr::Call(call) if call.func_name == operators::LOGICAL_AND);
        if is_all && range.path.starts_with(STATUS_PREFIX) {
            self.require_source_list(&mut comprehension.iter_range);
        }
        let element = StaticType { known_strings: Vec::new(), ..range.get_element_type() };
        let key = match *range.schema {
            Schema::List(_) => Schema::Integer.into(),
            Schema::Object { .. } => Schema::STRING.into(),
            Schema::Any => StaticType::default(),
            _ => return Err(Error::invalid(format!("cannot iterate over {}", range.describe()))),
        };
        let initial = self.analyze(&mut comprehension.accu_init)?;
        let outer_scope_size = self.scope.len();
        self.scope.push((comprehension.accu_var.clone(), initial));
        let iteration_variable = comprehension.iter_var.clone();
        match (&comprehension.iter_var2, &*range.schema) {
            (Some(second), _) => self.scope.extend([(iteration_variable, key), (second.clone(), element)]),
            (None, Schema::Object { .. }) => self.scope.push((iteration_variable, key)),
            (None, _) => self.scope.push((iteration_variable, element)),
        }
        self.analyze(&mut comprehension.loop_cond)?;
        self.scope[outer_scope_size].1 = self.analyze(&mut comprehension.loop_step)?;
        self.scope.truncate(outer_scope_size + 1);
        let result = self.analyze(&mut comprehension.result);
        self.scope.truncate(outer_scope_size);
        if self.required_bindings.remove(&comprehension.accu_var) {
            self.require_source_list(&mut comprehension.accu_init);
        }
        result
    }

    /// Makes `node` have no value if the list that it is derived from, by `filter`, `map` or `cel.bind`, is omitted.
    fn require_source_list(&mut self, node: &mut IdedExpr) {
        match &mut node.expr {
            Expr::Comprehension(comprehension) => self.require_source_list(&mut comprehension.iter_range),
            Expr::Ident(name) => drop(self.required_bindings.insert(name.clone())),
            _ => restore_selection(node),
        }
    }
}

pub(super) fn create_call<const N: usize>(function_name: &str, arguments: [Expr; N]) -> Expr {
    let args = arguments.map(|expr| IdedExpr { id: 0, expr }).into();
    Expr::Call(CallExpr { func_name: function_name.into(), target: None, args })
}

/// Reverts the rewrite of `select_field`, so that `node` has no value if its field is omitted.
pub(super) fn restore_selection(node: &mut IdedExpr) {
    if let Expr::Call(call) = &mut node.expr
        && call.func_name == OR_OMITTED
        && let Expr::Call(selection) = call.args.swap_remove(0).expr
    {
        node.expr = Expr::Call(CallExpr { func_name: operators::INDEX.into(), ..selection });
    }
}
