//! What can be true of a cluster. Waiting and deadlines live elsewhere.

mod assertion;
mod component;
mod encrypted;
mod etcd;
mod expression;
mod logs;
mod matcher;
pub(crate) mod new_pods;
mod not;
pub(crate) mod object;
mod quantity;
pub(crate) mod ready;
mod request;
mod resource_path;
pub(crate) mod rollout;
mod schema;
mod trusts;
mod unready_pod;

use async_trait::async_trait;

pub(crate) use assertion::{Evaluation, ObjectAssertion};
pub use component::ComponentState;
pub(crate) use component::{CapturedProcesses, reset_restart_counts};
pub use encrypted::Encrypted;
pub use etcd::EtcdState;
pub(crate) use expression::{Expression, Purpose};
pub use logs::Logs;
pub(crate) use logs::start_log_collectors;
pub(crate) use matcher::is_partial_match;
pub use new_pods::NewPods;
pub use not::Not;
pub(crate) use object::ObjectWatch;
pub use object::{Object, Quantifier};
pub use ready::{Extra, ReadyRules};
pub use request::{Credential, Request};
pub use rollout::Rollout;
pub(crate) use schema::SchemaKey;
pub use trusts::Trusts;

use crate::{
    model::{Result, ScenarioDuration},
    scenario::{
        Checker, Context,
        fields::choice,
        fixtures::IssuerHits,
        steps::{Etcdctl, Exec, Run},
    },
    wait::{BoundedPoll, ConditionPoller, Poll},
};

/// Something that is true or false at each moment. Wrap one of your own in [`AnyCondition::custom`].
#[async_trait]
pub trait Condition: Send + Sync {
    /// Succeeds if it is true now. A failure gives the reason why it is not.
    async fn holds(&self, context: &Context) -> Result<()>;

    /// Looks at it repeatedly. By default that polls [`Condition::holds`].
    fn create_poller<'a>(&'a self, context: &'a Context) -> Box<dyn ConditionPoller + 'a> {
        Box::new(BoundedPoll(Poll(|| self.holds(context)), self.get_timeout()))
    }

    /// The timeout that [`Condition::holds`] enforces, if the scenario gave one. A slow poll is then no gap in a hold.
    fn get_timeout(&self) -> Option<ScenarioDuration> {
        None
    }

    /// Reports what is wrong with it, before there is a cluster.
    fn check(&self, _checker: &mut Checker) {}
}

choice! {
    /// Any condition.
    AnyCondition: Condition {
        "object" => Object,
        "rollout" => Rollout,
        "request" => Request,
        "logs" => Logs,
        "component" => ComponentState,
        "etcd" => EtcdState,
        "encrypted" => Encrypted,
        "trusts" => Trusts,
        "newPods" => NewPods,
        "issuerHits" => IssuerHits,
        "run" => Run,
        "exec" => Exec,
        "etcdctl" => Etcdctl,
        "not" => Not,
    }
}
