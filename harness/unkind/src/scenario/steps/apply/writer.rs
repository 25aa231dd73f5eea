//! Writes one manifest: by server-side apply, or by a create or an update where only kubectl's default mode accepts it.

use std::collections::HashMap;

use kube::{
    api::{DynamicObject, Patch, PatchParams, PostParams},
    core::{Request, Status},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::merge::merge_three_way;
use crate::{
    cluster::{Api, Selection},
    model::Error,
    scenario::Context,
};

const FIELD_MANAGER: &str = "unkind";
const LAST_APPLIED_ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// A controller's status update between the read and the update causes a conflict.
const MAX_CONFLICT_RETRIES: usize = 10;

/// The manifest that was last applied to each object, by the object's URL path. Unlike kubectl's annotation, this has
/// no size limit and leaves the object unmodified.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct AppliedManifests(HashMap<String, AppliedManifest>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct AppliedManifest {
    manifest: Value,
    /// Server-side apply does not remove the fields that a create or an update set, so such an object stays client-side.
    is_client_side: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WriteMode {
    Persist,
    DryRun,
}

pub(crate) struct WriteError {
    pub error: Error,
    /// Whether an admission or conversion webhook did not respond.
    pub is_webhook_unavailable: bool,
}

fn is_webhook_unavailable(status: &Status) -> bool {
    ["failed calling webhook", "conversion webhook for"].iter().any(|phrase| status.message.contains(phrase))
}

/// Whether a create or an update may accept the manifest for which server-side apply returned `status`.
fn may_succeed_client_side(status: &Status) -> bool {
    match status.code {
        // Among them: defaults that are left over from another strategy, and the metadata of an exported object.
        400 | 409 | 422 => !status.message.contains("admission webhook"),
        // Duplicate or missing list keys. Unknown fields get this too, and strict validation rejects them again.
        500 => status.message.contains("failed to create typed"),
        _ => false,
    }
}

fn convert_error(error: kube::Error, kind: &str) -> Error {
    match error {
        // Such a message may quote values that are too short to be redacted.
        kube::Error::Api(status) if kind == "Secret" && status.message.contains("Invalid value") => Error::failed(
            format!("invalid ({} {}); the reason cannot be shown without its values", status.code, status.reason),
        ),
        error => error.into(),
    }
}

/// Creates or updates the object of `manifest`, and returns it as the API stored it.
pub(crate) async fn write_object(context: &Context, manifest: &Value, mode: WriteMode) -> Result<Value, WriteError> {
    crate::redaction::register_secret_object(manifest);
    let selection = Selection::from_object(manifest);
    let discovered = context.cluster().api().handle(selection).await;
    let (handle, resource) = discovered.map_err(|error| WriteError { error, is_webhook_unavailable: false })?;
    let writer = ObjectWriter { context, handle, manifest, dry_run: mode == WriteMode::DryRun };
    let outcome = match selection.name.filter(|name| !name.is_empty()) {
        Some(name) => writer.apply_named(name).await,
        None => writer.create_object().await,
    };
    outcome.map(|stored| Api::convert_to_json(stored, &resource)).map_err(|error| WriteError {
        is_webhook_unavailable: matches!(&error, kube::Error::Api(status) if is_webhook_unavailable(status)),
        error: convert_error(error, selection.kind).add_context(selection),
    })
}

struct ObjectWriter<'a> {
    context: &'a Context,
    handle: kube::Api<DynamicObject>,
    manifest: &'a Value,
    dry_run: bool,
}

impl ObjectWriter<'_> {
    async fn apply_named(&self, name: &str) -> kube::Result<DynamicObject> {
        let (applied, path) =
            (self.context.state::<AppliedManifests>(), format!("{}/{name}", self.handle.resource_url()));
        let previous = applied.lock().0.get(&path).cloned().unwrap_or_default();
        let server_side = if previous.is_client_side { None } else { self.apply_server_side(name).await? };
        let is_client_side = server_side.is_none();
        let stored = match server_side {
            Some(stored) => stored,
            None => self.apply_client_side(name, &previous.manifest).await?,
        };
        if !self.dry_run {
            applied.lock().0.insert(path, AppliedManifest { manifest: self.manifest.clone(), is_client_side });
        }
        Ok(stored)
    }

    /// Returns `None` if the manifest must be applied client-side.
    async fn apply_server_side(&self, name: &str) -> kube::Result<Option<DynamicObject>> {
        let parameters =
            PatchParams { dry_run: self.dry_run, ..PatchParams::apply(FIELD_MANAGER).force().validation_strict() };
        match self.handle.patch(name, &parameters, &Patch::Apply(self.manifest)).await {
            Err(kube::Error::Api(status)) if may_succeed_client_side(&status) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    async fn apply_client_side(&self, name: &str, previous: &Value) -> kube::Result<DynamicObject> {
        let mut retry_count = 0;
        loop {
            let outcome = match self.handle.get_opt(name).await? {
                Some(live) => self.update_object(name, previous, &serde_json::json!(live)).await,
                None => self.create_object().await,
            };
            match outcome {
                Err(kube::Error::Api(status)) if status.code == 409 && retry_count < MAX_CONFLICT_RETRIES => {
                    retry_count += 1;
                }
                outcome => return outcome,
            }
        }
    }

    async fn create_object(&self) -> kube::Result<DynamicObject> {
        let mut object = self.manifest.clone();
        // The API rejects a new object that has one, and kubectl clears it too.
        object["metadata"]["resourceVersion"].take();
        self.send_strict(|request, parameters| request.create(parameters, object.to_string().into())).await
    }

    async fn update_object(&self, name: &str, previous: &Value, live: &Value) -> kube::Result<DynamicObject> {
        let annotation =
            live["metadata"]["annotations"][LAST_APPLIED_ANNOTATION].as_str().filter(|_| previous.is_null());
        let applied_by_kubectl: Option<Value> = annotation.and_then(|text| serde_json::from_str(text).ok());
        let mut object = merge_three_way(applied_by_kubectl.as_ref().unwrap_or(previous), self.manifest, live);
        // As for kubectl, a resourceVersion in the manifest is a precondition.
        let live_version = self.manifest["metadata"]["resourceVersion"].is_null().then_some("resourceVersion");
        for server_field in ["uid", "managedFields"].into_iter().chain(live_version) {
            object["metadata"][server_field] = live["metadata"][server_field].clone();
        }
        self.send_strict(|request, parameters| request.replace(name, parameters, object.to_string().into())).await
    }

    /// Sends a request with `fieldValidation=Strict`, for which `PostParams` has no field.
    async fn send_strict(
        &self,
        build_request: impl FnOnce(Request, &PostParams) -> Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> kube::Result<DynamicObject> {
        let parameters = PostParams { dry_run: self.dry_run, field_manager: Some(FIELD_MANAGER.into()) };
        let mut request =
            build_request(Request::new(self.handle.resource_url()), &parameters).map_err(kube::Error::BuildRequest)?;
        *request.uri_mut() =
            format!("{}&fieldValidation=Strict", request.uri()).parse().expect("a valid URI with one more parameter");
        self.context.client().request(request).await
    }
}
