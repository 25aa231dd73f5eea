//! Objects of any kind, as JSON.

use std::fmt;

use kube::{
    api::{DynamicObject, ListParams, Patch, PatchParams},
    discovery::ApiResource,
};
use serde_json::Value;

use super::{Api, ResolvedKind, discovery::has_status};
use crate::{
    model::{Error, Result},
    require,
};

/// Selects objects by kind, namespace, name and labels.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Selection<'a> {
    pub api_version: Option<&'a str>,
    pub kind: &'a str,
    /// `*` is every namespace.
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
    pub selector: Option<&'a str>,
}

impl<'a> Selection<'a> {
    pub(crate) const fn all(api_version: &'a str, kind: &'a str, namespace: &'a str) -> Self {
        Self { api_version: Some(api_version), kind, namespace: Some(namespace), name: None, selector: None }
    }

    pub(crate) const fn named(self, name: &'a str) -> Self {
        Self { name: Some(name), ..self }
    }

    pub(crate) fn labelled(self, selector: &'a str) -> Self {
        Self { selector: Some(selector), ..self }
    }

    pub(crate) fn from_object(object: &'a Value) -> Self {
        Self {
            api_version: object["apiVersion"].as_str(),
            kind: object["kind"].as_str().unwrap_or_default(),
            namespace: object["metadata"]["namespace"].as_str(),
            name: object["metadata"]["name"].as_str(),
            selector: None,
        }
    }

    /// Returns the namespace, which is `default` if it is unset or empty, as in kubectl.
    pub(crate) fn get_namespace(&self) -> &'a str {
        self.namespace.filter(|namespace| !namespace.is_empty()).unwrap_or("default")
    }

    pub(crate) fn build_list_params(&self) -> ListParams {
        let escape_value = |name: &str| name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        ListParams {
            label_selector: self.selector.map(String::from),
            field_selector: self.name.map(|name| format!("metadata.name={}", escape_value(name))),
            ..Default::default()
        }
    }
}

impl fmt::Display for Selection<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.kind)?;
        match (self.namespace.filter(|namespace| *namespace != "*"), self.name) {
            (Some(namespace), Some(name)) => write!(formatter, " {namespace}/{name}")?,
            (None, Some(name)) => write!(formatter, " {name}")?,
            (Some(namespace), None) => write!(formatter, " in {namespace}")?,
            (None, None) => {}
        }
        self.selector.iter().try_for_each(|selector| write!(formatter, " with {selector}"))
    }
}

/// `Kind namespace/name`.
pub(crate) fn describe(object: &Value) -> String {
    Selection::from_object(object).to_string()
}

impl Api {
    pub(super) fn build_handle(&self, selection: Selection<'_>, kind: &ResolvedKind) -> kube::Api<DynamicObject> {
        match (kind.is_namespaced, selection.get_namespace()) {
            (false, _) | (_, "*") => kube::Api::all_with(self.client(), &kind.resource),
            (_, namespace) => kube::Api::namespaced_with(self.client(), namespace, &kind.resource),
        }
    }

    /// A handle on the selected kind and namespace, and the kind's description.
    pub(crate) async fn handle(&self, selection: Selection<'_>) -> Result<(kube::Api<DynamicObject>, ApiResource)> {
        let kind = self.resolve_kind(selection).await?;
        Ok((self.build_handle(selection, &kind), kind.resource))
    }

    pub(crate) async fn list(&self, selection: Selection<'_>) -> Result<Vec<Value>> {
        let (handle, resource) = self.handle(selection).await?;
        match handle.list(&selection.build_list_params()).await {
            Ok(list) => Ok(list.items.into_iter().map(|object| Self::convert_to_json(object, &resource)).collect()),
            Err(error) => {
                Err(self.convert_request_error(selection, error).await.add_context(format_args!("reading {selection}")))
            }
        }
    }

    /// As `list`, for a step's own selection: it is validated, and an empty result is a failure.
    pub(crate) async fn list_nonempty(&self, selection: Selection<'_>) -> Result<Vec<Value>> {
        selection.validate()?;
        selection.validate_scope(&self.resolve_kind(selection).await?)?;
        let objects = self.list(selection).await?;
        require!(!objects.is_empty(), "there is no {selection}");
        Ok(objects)
    }

    pub(crate) async fn get(&self, selection: Selection<'_>) -> Result<Value> {
        self.list(selection).await?.into_iter().next().ok_or_else(|| Error::failed(format!("there is no {selection}")))
    }

    /// List items come without their kind.
    pub(crate) fn convert_to_json(mut object: DynamicObject, resource: &ApiResource) -> Value {
        object.metadata.managed_fields = None;
        let mut plain = object.data;
        plain["metadata"] = serde_json::to_value(object.metadata).expect("metadata is JSON");
        plain["apiVersion"] = resource.api_version.as_str().into();
        plain["kind"] = resource.kind.as_str().into();
        plain
    }

    /// Creates or updates an object, as `kubectl apply --server-side --force-conflicts` does.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        let parameters = PatchParams::apply("unkind").force().validation_strict();
        self.patch_with(Selection::from_object(object), None, &parameters, &Patch::Apply(object)).await
    }

    pub(crate) async fn merge(&self, object: Selection<'_>, change: &Value) -> Result<Value> {
        self.patch(object, None, &Patch::Merge(change)).await
    }

    pub(crate) async fn patch(
        &self,
        object: Selection<'_>,
        subresource: Option<&str>,
        patch: &Patch<&Value>,
    ) -> Result<Value> {
        self.patch_with(object, subresource, &PatchParams::default().validation_strict(), patch).await
    }

    async fn patch_with(
        &self,
        object: Selection<'_>,
        subresource: Option<&str>,
        parameters: &PatchParams,
        patch: &Patch<&Value>,
    ) -> Result<Value> {
        let ((handle, resource), name) = (self.handle(object).await?, object.name.unwrap_or_default());
        let patched = match subresource {
            Some(subresource) => handle.patch_subresource(subresource, name, parameters, patch).await,
            None => handle.patch(name, parameters, patch).await,
        };
        let error = match patched {
            Ok(patched) => return Ok(Self::convert_to_json(patched, &resource)),
            // Such a rejection may quote the whole object.
            Err(kube::Error::Api(status)) if object.kind == "Secret" && status.message.contains("Invalid value") => {
                Error::failed(format!(
                    "it is not valid, in a way that cannot be shown without its values ({} {})",
                    status.code, status.reason
                ))
            }
            Err(error) => self.convert_request_error(object, error).await,
        };
        Err(error.add_context(object))
    }

    /// Requests an object's deletion. A 404 response is not an error.
    pub(crate) async fn delete(&self, object: Selection<'_>, grace_seconds: Option<u32>) -> Result<()> {
        let parameters =
            kube::api::DeleteParams { grace_period_seconds: grace_seconds, ..kube::api::DeleteParams::background() };
        match self.handle(object).await?.0.delete(object.name.unwrap_or_default(), &parameters).await {
            Err(error) if has_status(&error, 404) => Ok(()),
            other => other.map(drop).map_err(|error| Error::from(error).add_context(format_args!("deleting {object}"))),
        }
    }

    /// Deletes all that is selected in one namespace, at once.
    pub(crate) async fn delete_all(&self, selection: Selection<'_>) -> Result<()> {
        let list_parameters = ListParams { label_selector: selection.selector.map(String::from), ..Default::default() };
        let delete_parameters = kube::api::DeleteParams::background().grace_period(0);
        self.handle(selection).await?.0.delete_collection(&delete_parameters, &list_parameters).await?;
        Ok(())
    }
}
