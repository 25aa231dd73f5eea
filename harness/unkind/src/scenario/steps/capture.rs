//! Takes a value from the cluster, for later steps.

use async_trait::async_trait;
use serde_json::Value;

use crate::{
    cluster::{Cluster, Component, HARNESS_NAMESPACE, Node, Selection, describe, kinds::Pod},
    model::{Names, Result, fields},
    require,
    scenario::{
        Action, Checker, Context,
        conditions::{Expression, Purpose, SchemaKey},
        fields::selection_fields,
    },
};

selection_fields! {
    /// A value of one object.
    ObjectValue {
        /// A CEL expression over `object` that gives a string, a number or a boolean.
        cel: String,
    } optional {}
}

impl ObjectValue {
    async fn read_value(&self, context: &Context) -> Result<Value> {
        let (api, variables) = (context.cluster().api(), context.get_typed_variables());
        let (_, resource) = api.handle(self.selection()).await?;
        let compile = |schema| Expression::compile(&self.cel, Purpose::Capture, schema, &variables);
        let expression = SchemaKey::from(&resource).compile_with_schema(context, compile).await?;
        let objects = api.list_nonempty(self.selection()).await?;
        require!(objects.len() == 1, "{} is {} objects, and this needs one", self.selection(), objects.len());
        expression.evaluate(&objects[0]).map_err(|error| error.add_context(describe(&objects[0])))
    }
}

fields! {
    /// The ID of a component's process, for `sameAs` and `differsFrom`.
    ComponentId {
        /// Which component.
        name: Component,
    } optional {
        /// Its nodes. By default, every control plane.
        node: Names,
    }
}

impl ComponentId {
    fn get_node_names(&self) -> Names {
        self.node.clone().unwrap_or("control-planes".into())
    }
}

fields! {
    /// Sets a variable.
    Capture {
        /// The variable's name.
        into: String,
    } optional {
        /// To a value of an object.
        object: ObjectValue,
        /// To the ID of a component's process.
        component: ComponentId,
        /// To the short name of the node that this stands for now, such as `etcd-leader`.
        node: String,
        /// To this text.
        value: String,
        /// To the short name of the worker that runs the most pods that are not the cluster's own.
        busiest_worker: bool,
    }
}

/// Returns the first of the workers with the most pods, not counting those of kind and unkind.
async fn find_busiest_worker(cluster: &Cluster) -> Result<Option<&Node>> {
    let mut pods: Vec<Pod> = cluster.api().list_views(Selection::all("v1", "Pod", "*")).await?;
    pods.retain(|pod| {
        !matches!(pod.metadata.namespace.as_str(), "local-path-storage" | HARNESS_NAMESPACE)
            && pod.metadata.labels.get("k8s-app").is_none_or(|name| name != "kube-dns")
    });
    let count_pods = |node: &&Node| pods.iter().filter(|pod| pod.spec.node_name == node.object_name()).count();
    Ok(cluster.nodes(&["workers".into()]).await?.into_iter().rev().max_by_key(count_pods))
}

#[async_trait]
impl Action for Capture {
    async fn run(&self, context: &Context) -> Result<()> {
        let cluster = context.cluster();
        let mut values = Vec::from_iter(self.value.clone());
        if let Some(object) = &self.object {
            match object.read_value(context).await? {
                Value::String(text) => values.push(text),
                number_or_boolean => {
                    context.set_typed_variable(&self.into, number_or_boolean);
                    return Ok(());
                }
            }
        }
        if let Some(component) = &self.component {
            for node in cluster.nodes(&component.get_node_names()).await? {
                let id = node.process(component.name).await?.id;
                context
                    .state::<crate::scenario::conditions::CapturedProcesses>()
                    .lock()
                    .0
                    .insert(id.clone(), component.name);
                values.push(id);
            }
        }
        if let Some(name) = &self.node {
            values.push(cluster.node(name).await?.name().into());
        }
        if self.busiest_worker == Some(true) {
            values.extend(find_busiest_worker(cluster).await?.map(|node| node.name().into()));
        }
        context.capture(&self.into, &values.join(" "))
    }

    fn check(&self, checker: &mut Checker) {
        if let Some(object) = &self.object {
            checker.at("object", |checker| checker.check_selection(object.selection()));
        }
        checker.one_of(&[
            ("object", self.object.is_some()),
            ("component", self.component.is_some()),
            ("node", self.node.is_some()),
            ("value", self.value.is_some()),
            ("busiestWorker", self.busiest_worker == Some(true)),
        ]);
        if let Some(object) = &self.object {
            checker.accept("object.cel", Expression::check(&object.cel, Purpose::Capture));
        }
        if let Some(component) = &self.component {
            checker.component("component.node", &component.get_node_names(), component.name);
        }
        if let Some(name) = &self.node {
            checker.node("node", name);
        }
        if self.busiest_worker == Some(true) {
            checker.nodes("busiestWorker", &["workers".into()]);
        }
        checker.variable("into", &self.into);
    }
}
