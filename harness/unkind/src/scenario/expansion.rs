//! Expands the variables of an action. Built-in parts are rewritten as JSON; parts with Rust-only state are kept.

use std::collections::BTreeMap;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    Step,
    conditions::{AnyCondition, Extra, ReadyRules},
    monitors::{AnySubject, Monitor},
    steps::{AnyAction, Consistently, Eventually, Ready},
    variables,
};
use crate::model::{Error, ErrorContext, Result};

const ERROR_CONTEXT: &str = "expanding variables";

type Variables = BTreeMap<String, Value>;

/// A part of a plan that can contain a custom implementation, which cannot be deserialized.
pub(crate) trait Expand: Clone + Serialize {
    fn expand_variables(&mut self, variables: &Variables) -> Result<()>;
}

/// Returns a copy of `plan` with `variables` expanded, or `None` if that would change nothing.
pub(super) fn expand_plan<T: Expand>(plan: &T, variables: &Variables) -> Result<Option<T>> {
    let mut value = serde_json::to_value(plan).or_invalid(ERROR_CONTEXT)?;
    let references = variables::list_references(&mut value);
    if let Some((_, name)) = references.iter().find(|(_, name)| !variables.contains_key(name)) {
        return Err(Error::invalid(format!("the variable {name} has not been set yet")));
    }
    if !variables::expand(&mut value, variables)? {
        return Ok(None);
    }
    let mut plan = plan.clone();
    plan.expand_variables(variables)?;
    Ok(Some(plan))
}

/// Expands `part` through its JSON form, with the syntax of the field `key`.
fn expand_field<T: Serialize + DeserializeOwned>(key: &str, part: &mut T, variables: &Variables) -> Result<()> {
    let mut value = Value::from_iter([(key, serde_json::to_value(&*part).or_invalid(ERROR_CONTEXT)?)]);
    if variables::expand(&mut value, variables)? {
        *part = serde_json::from_value(value[key].take()).or_invalid(ERROR_CONTEXT)?;
    }
    Ok(())
}

impl Expand for AnyCondition {
    fn expand_variables(&mut self, variables: &Variables) -> Result<()> {
        match self {
            Self::Custom(..) => Ok(()),
            Self::Not(negation) => {
                let (because, condition) = negation.get_parts_mut();
                expand_field("because", because, variables)?;
                condition.expand_variables(variables)
            }
            _ => {
                // A condition is deserialized only as a member of a struct.
                let mut wrapper = Extra::new(self.clone());
                expand_field("condition", &mut wrapper, variables)?;
                *self = wrapper.condition;
                Ok(())
            }
        }
    }
}

impl Expand for Option<Vec<Extra>> {
    fn expand_variables(&mut self, variables: &Variables) -> Result<()> {
        self.iter_mut().flatten().try_for_each(|extra| {
            expand_field("name", &mut extra.name, variables)?;
            extra.condition.expand_variables(variables)
        })
    }
}

impl Expand for ReadyRules {
    fn expand_variables(&mut self, variables: &Variables) -> Result<()> {
        expand_field("except", &mut self.except, variables)?;
        self.conditions.expand_variables(variables)
    }
}

impl Expand for AnyAction {
    fn expand_variables(&mut self, variables: &Variables) -> Result<()> {
        match self {
            Self::Custom(..) => Ok(()),
            Self::Ready(Ready { except, conditions, .. }) => {
                expand_field("except", except, variables)?;
                conditions.expand_variables(variables)
            }
            Self::Eventually(Eventually { condition, .. }) | Self::Consistently(Consistently { condition, .. }) => {
                condition.expand_variables(variables)
            }
            Self::Monitor(Monitor { subject: AnySubject::Custom(..), name, .. }) => {
                expand_field("name", name, variables)
            }
            _ => {
                // Child steps keep their source locations and includes, and are expanded when they start.
                let children = self.get_inline_children().map(|(_, steps)| std::mem::take(steps));
                let mut wrapper = Step::new(self.clone());
                expand_field("step", &mut wrapper, variables)?;
                *self = wrapper.action;
                if let Some(((_, steps), children)) = self.get_inline_children().zip(children) {
                    *steps = children;
                }
                Ok(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;
    use serde_json::json;

    use super::*;
    use crate::{
        model::secs,
        scenario::{
            Context, Scenario,
            conditions::{Condition, Not},
        },
    };

    struct AlwaysTrue;

    #[async_trait]
    impl Condition for AlwaysTrue {
        async fn holds(&self, _context: &Context) -> Result<()> {
            Ok(())
        }
    }

    fn expand_action(action: impl Into<AnyAction>) -> AnyAction {
        expand_plan(&action.into(), &Variables::from([("V".into(), json!("a.b"))])).unwrap().unwrap()
    }

    fn load_scenario(step: &str) -> Scenario {
        let text = format!("apiVersion: unkind/v1\nkind: Scenario\nname: a\nsteps:\n  - {step}\n");
        Scenario::from_yaml("a.yaml", &text).unwrap()
    }

    fn load_action(step: &str) -> AnyAction {
        load_scenario(step).list_all_steps()[0].action.clone()
    }

    #[test]
    fn map_key_does_not_select_the_syntax() {
        for key in ["output", "pattern", "cel", "steps", "content", "replace"] {
            let step = r#"service: {name: a, image: b, env: {KEY: "${V}"}}"#.replace("KEY", key);
            assert_eq!(json!(expand_action(load_action(&step)))["service"]["env"][key], "a.b", "{key}");
        }
        let step = r#"eventually: {within: 9s, request: {path: /a, body: {output: "${V}"}, output: "${V}"}}"#;
        let request = json!(expand_action(load_action(step)))["eventually"]["request"].take();
        assert_eq!((&request["body"]["output"], &request["output"]), (&json!("a.b"), &json!(r"a\.b")));
    }

    #[test]
    fn custom_condition_is_kept_beside_a_variable() {
        let negation = Not::new("${V}", AnyCondition::custom("custom", AlwaysTrue));
        let ready = Ready::within(secs(9)).except("${V}").conditions([Extra::new(negation.clone())]);
        let ready = json!(expand_action(ready))["ready"].take();
        let wait = json!(expand_action(Eventually::new(secs(9), negation)))["eventually"].take();
        assert_eq!(ready["except"], "a.b");
        for negation in [&ready["conditions"][0]["not"], &wait["not"]] {
            assert!(negation["because"] == r"a\.b" && negation.get("rust").is_some(), "{negation}");
        }
    }

    #[test]
    fn operation_with_replace_is_expanded_and_its_steps_are_not() {
        let step = r#"encryptSecrets: {key: "${V}", within: 9m, replace: [{name: addKey, capture: {into: A, value: "${LATER}"}}]}"#;
        let action = expand_action(load_action(step));
        let operation = json!(action)["encryptSecrets"].take();
        assert_eq!(operation["key"], "a.b");
        assert_eq!(operation["replace"][0]["capture"]["value"], "${LATER}");
        assert!(action.children()[0].source.is_some());
        assert!(load_scenario(step).check().unwrap_err().to_string().contains("unknown variable `V`"));
    }
}
