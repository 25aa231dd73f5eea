//! `revertFaults`, and the adapter that makes an [`Action`] of each step that a fault's module declares.

use async_trait::async_trait;

use crate::{
    cluster::{Component, Selection},
    fault::{FaultStep, StepValidator, with_fault_types},
    model::{Result, fields},
    scenario::{Action, Checker, Context},
};

fields! {
    /// Reverts every active fault, the newest first. It passes if there is none.
    RevertFaults {} optional {}
}

#[async_trait]
impl Action for RevertFaults {
    async fn run(&self, context: &Context) -> Result<()> {
        context.faults.revert_all_faults().await.map(drop)
    }
}

macro_rules! implement_actions {
    ($($module:ident::$fault:ident { $($key:literal => $step:ident),* })*) => {$($(
        pub use crate::fault::$module::$step;

        #[async_trait]
        impl Action for $step {
            async fn run(&self, context: &Context) -> Result<()> {
                self.run_step(&context.faults).await
            }

            fn check(&self, checker: &mut Checker) {
                self.validate_fields(checker);
            }
        }
    )*)*};
}
with_fault_types!(implement_actions);

impl StepValidator for Checker {
    fn require_valid(&mut self, field: &str, condition: bool, message: &str) {
        self.require(field, condition, message);
    }

    fn require_one_of(&mut self, fields: &[(&str, bool)]) {
        self.one_of(fields);
    }

    fn require_nodes(&mut self, field: &str, node_names: &[String]) -> usize {
        self.nodes(field, node_names).len()
    }

    fn require_selection(&mut self, field: &str, selection: Selection<'_>) {
        self.at(field, |checker| checker.check_selection(selection));
    }

    fn require_component(&mut self, field: &str, node_names: &[String], component: Component) {
        self.component(field, node_names, component);
    }
}
