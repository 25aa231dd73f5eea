//! Detects a run whose result may depend on a NetworkPolicy that the cluster does not enforce.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{StreamExt, future::Either};
use k8s_openapi::api::{core::v1::Pod, networking::v1::NetworkPolicy};
use kube::{
    ResourceExt,
    api::{ApiResource, DynamicObject},
    core::{Selector, SelectorExt},
};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    cluster::{
        Cluster,
        kinds::{self, parse_object_data},
        object_events::{ObjectEvent, watch_all},
    },
    history::EventKind,
    model::{Error, Result},
    scenario::Context,
};

/// A scenario may end with the API down. The watch's result stands alone then.
const FINAL_LIST_TIMEOUT: Duration = Duration::from_secs(2);

struct Policy {
    namespace: String,
    name: String,
    selector: Selector,
    /// For ingress and for egress: whether it allows all traffic, or `None` if it does not apply to that direction.
    allows_all: [Option<bool>; 2],
}

impl Policy {
    fn from_object(object: &DynamicObject) -> Result<Self> {
        let kinds::NetworkPolicy { spec } = parse_object_data("NetworkPolicy", object)?;
        let allows_all = [("Ingress", &spec.ingress), ("Egress", &spec.egress)].map(|(direction, rules)| {
            let applies = spec.policy_types.iter().any(|policy_type| policy_type == direction);
            applies.then(|| rules.iter().any(|rule| rule.allows_all_traffic()))
        });
        let selector = spec.pod_selector.try_into().unwrap_or_default();
        Ok(Self { namespace: object.namespace().unwrap_or_default(), name: object.name_any(), selector, allows_all })
    }
}

/// Describes a policy that restricts the traffic of a pod, if there is one.
fn find_restriction<'a>(
    policies: impl IntoIterator<Item = &'a DynamicObject>,
    pods: impl IntoIterator<Item = &'a DynamicObject>,
) -> Result<Option<String>> {
    let policies: Vec<Policy> = policies.into_iter().map(Policy::from_object).collect::<Result<_>>()?;
    for pod in pods {
        let Some(Policy { namespace, name, .. }) = find_restricting_policy(&policies, pod) else { continue };
        // This runs for every event, so only the selected pods are parsed.
        let view: kinds::Pod = parse_object_data("Pod", pod)?;
        if !view.spec.host_network && !view.has_terminal_phase() {
            return Ok(Some(format!("NetworkPolicy {namespace}/{name} selected pod {namespace}/{}", pod.name_any())));
        }
    }
    Ok(None)
}

fn find_restricting_policy<'a>(policies: &'a [Policy], pod: &DynamicObject) -> Option<&'a Policy> {
    let namespace = pod.namespace()?;
    let selecting =
        policies.iter().filter(|policy| policy.namespace == namespace && policy.selector.matches(pod.labels()));
    // Policies are additive, so one that allows all traffic in a direction overrides the others.
    (0..2).find_map(|direction| {
        let find_policy = |allows_all| selecting.clone().find(|policy| policy.allows_all[direction] == allows_all);
        find_policy(Some(false)).filter(|_| find_policy(Some(true)).is_none())
    })
}

/// The current objects of one watch, by UID.
#[derive(Default)]
struct ObjectStore(HashMap<Option<String>, DynamicObject>);

impl ObjectStore {
    fn apply_event(&mut self, event: ObjectEvent) {
        match event {
            ObjectEvent::Init => self.0.clear(),
            ObjectEvent::InitApply(object) | ObjectEvent::Apply(object) => drop(self.0.insert(object.uid(), object)),
            ObjectEvent::Delete(object) => drop(self.0.remove(&object.uid())),
            ObjectEvent::InitDone => {}
        }
    }
}

async fn wait_for_restriction(client: kube::Client) -> Option<Result<String>> {
    let (mut policies, mut pods) = (ObjectStore::default(), ObjectStore::default());
    let mut policy_events = watch_all::<NetworkPolicy>(client.clone());
    // Most runs have no policy, and do not pay for a watch of all pods.
    while policies.0.is_empty() {
        policies.apply_event(policy_events.next().await?);
    }
    let mut pod_events = watch_all::<Pod>(client);
    loop {
        match pod_events.next().await? {
            ObjectEvent::InitDone => break,
            event => pods.apply_event(event),
        }
    }
    let mut events = futures::stream::select(policy_events.map(Either::Left), pod_events.map(Either::Right));
    loop {
        if let Some(restriction) = find_restriction(policies.0.values(), pods.0.values()).transpose() {
            return Some(restriction);
        }
        match events.next().await? {
            Either::Left(event) => policies.apply_event(event),
            Either::Right(event) => pods.apply_event(event),
        }
    }
}

async fn list_all<K: kube::Resource<DynamicType = ()>>(context: &Context) -> Option<Vec<DynamicObject>> {
    let handle = kube::Api::<DynamicObject>::all_with(context.client(), &ApiResource::erase::<K>(&()));
    Some(tokio::time::timeout(FINAL_LIST_TIMEOUT, handle.list(&Default::default())).await.ok()?.ok()?.items)
}

/// Covers the events that the watch has not delivered yet.
async fn find_current_restriction(context: &Context) -> Option<Result<String>> {
    let policies = list_all::<NetworkPolicy>(context).await.filter(|policies| !policies.is_empty())?;
    find_restriction(&policies, &list_all::<Pod>(context).await?).transpose()
}

#[derive(Default)]
struct PolicyWatch {
    task: Option<AbortOnDropHandle<()>>,
    restriction: Arc<Mutex<Option<Result<String>>>>,
    is_accepted: bool,
}

/// The built node image only routes. The official image's kindnetd enforces policies, and so may a user's own CNI.
fn ignores_policies(cluster: &Cluster) -> bool {
    cluster.image.kubeadm_patch.is_some() && cluster.topology.has_default_cni()
}

/// Starts to watch for policies that the cluster ignores, unless the watch is running.
pub(crate) fn start_watch(context: &Context) {
    let state = context.state::<PolicyWatch>();
    let mut state = state.lock();
    if state.task.is_none() && ignores_policies(context.cluster()) {
        let (client, restriction) = (context.client(), state.restriction.clone());
        state.task = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let first_restriction = wait_for_restriction(client).await;
            *restriction.lock() = first_restriction;
        })));
    }
}

/// Returns an inconclusive error if the cluster ignored a policy that selected a pod, unless the run accepts that.
pub(crate) async fn verify_none_was_ignored(context: &Context) -> Result<()> {
    if !ignores_policies(context.cluster()) {
        return Ok(());
    }
    let (state, current) = (context.state::<PolicyWatch>(), find_current_restriction(context).await);
    let state = state.lock();
    let Some(restriction) = state.restriction.lock().clone().or(current).transpose()? else { return Ok(()) };
    let description = format!("{restriction}, but the pod network of the built node image does not enforce it");
    if state.is_accepted {
        context.recorder().record(EventKind::Shortcut { description });
        return Ok(());
    }
    Err(Error::inconclusive(description).with_hint(
        "use the official kindest/node image (--node-image), or set `acceptUnenforcedNetworkPolicies: true` in the \
         scenario or System file if the result does not depend on the policy",
    ))
}

impl Context {
    /// Lets the run pass although a NetworkPolicy selected a pod on a cluster that does not enforce it.
    pub fn accept_unenforced_network_policies(&self) {
        self.state::<PolicyWatch>().lock().is_accepted = true;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn is_restricted(policy_specs: &[Value], pod_namespace: &str, pod_spec: Value) -> bool {
        let build_object = |namespace: &str, spec: &Value| -> DynamicObject {
            let metadata = json!({"namespace": namespace, "name": "a", "labels": {"app": "web"}});
            serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
        };
        let policies: Vec<_> = policy_specs.iter().map(|spec| build_object("default", spec)).collect();
        find_restriction(&policies, [&build_object(pod_namespace, &pod_spec)]).unwrap().is_some()
    }

    #[test]
    fn policy_restricts_only_selected_pods_on_the_pod_network() {
        let deny = |app: &str| [json!({"podSelector": {"matchLabels": {"app": app}}, "policyTypes": ["Ingress"]})];
        assert!(is_restricted(&deny("web"), "default", json!({})));
        assert!(!is_restricted(&deny("db"), "default", json!({})));
        assert!(!is_restricted(&deny("web"), "other", json!({})));
        assert!(!is_restricted(&deny("web"), "default", json!({"hostNetwork": true})));
    }

    #[test]
    fn allow_all_rule_lifts_the_restriction_of_its_direction() {
        let allow_ingress = json!({"policyTypes": ["Ingress"], "ingress": [{}]});
        let evaluate = |other: Value| is_restricted(&[other, allow_ingress.clone()], "default", json!({}));
        assert!(!evaluate(json!({"policyTypes": ["Ingress"]})));
        assert!(!evaluate(json!({"policyTypes": ["Egress"], "egress": [{}]})));
        assert!(evaluate(json!({"policyTypes": ["Egress"], "egress": [{"to": [{"podSelector": {}}]}]})));
        assert!(evaluate(json!({"policyTypes": ["Egress"], "egress": [{"ports": [{"port": 53}]}]})));
    }
}
