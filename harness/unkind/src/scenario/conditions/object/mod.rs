//! Conditions on API objects, fed by a watch: each change is seen at once, and only the changed object is evaluated.

mod poller;
mod tally;
mod tracker;

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use poller::ObjectWatch;
pub(crate) use tally::get_truth_value;
pub(crate) use tracker::{ObjectTracker, Progress, StaleStatus};

use super::{Condition, ObjectAssertion};
use crate::{
    model::{Error, Result},
    scenario::{Checker, Context, fields::selection_fields},
    wait::ConditionPoller,
};

/// How long the end of a hold or a monitor waits for a controller to observe the latest generation.
pub(crate) const MAX_STATUS_LAG: Duration = Duration::from_secs(10);

/// How many of the selected objects must match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Quantifier {
    /// Every one, and there is at least one.
    All,
    /// At least one.
    Any,
    /// Every one, if there are any.
    AllOrNone,
}

/// Returns why an object does not match, for conditions that are built on this one. `Err` ends the evaluation.
pub(super) type Rule = fn(&Value) -> Result<Option<Error>>;

selection_fields! {
    /// Objects exist, and match.
    Object {} optional {
        /// Fields that an object must have. Each listed list element must match some element, in any order.
        matches: Value,
        /// A CEL expression over `object` and `vars` that must be true.
        cel: String,
        /// How many must match. By default, `all`.
        of: Quantifier,
        /// Exactly this many match.
        count: i64,
        /// No object is selected.
        absent: bool,
    } hidden {
        rule: Option<Rule>,
    }
}

#[async_trait]
impl Condition for Object {
    async fn holds(&self, context: &Context) -> Result<()> {
        ObjectWatch::new(self.clone(), context).poll().await
    }

    fn create_poller<'a>(&'a self, context: &'a Context) -> Box<dyn ConditionPoller + 'a> {
        Box::new(ObjectWatch::new(self.clone(), context))
    }

    fn check(&self, checker: &mut Checker) {
        checker.check_selection(self.selection());
        ObjectAssertion::check(checker, self.matches.as_ref(), self.cel.as_deref());
        checker.require("count", self.count.is_none_or(|count| count >= 0), "this cannot be negative");
        checker.require("count", self.count.is_none() || self.of.is_none(), "give `count` or `of`, not both");
        let has_more = self.matches.is_some() || self.cel.is_some() || self.count.is_some() || self.of.is_some();
        checker.require(
            "absent",
            self.absent != Some(true) || !has_more,
            "`absent` stands alone; for \"none matches\", use `count: 0`",
        );
    }
}
