//! Reads schemas from the cluster.

use std::{collections::HashMap, sync::Arc, time::Duration};

use kube::discovery::ApiResource;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    Field, Schema,
    openapi::{Definition, Document, KindSchemas},
};
use crate::{
    model::{Error, Result},
    scenario::Context,
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(35);
/// A small API version that every cluster serves, as the source of ObjectMeta for custom resources.
const OBJECT_META_SOURCE: &str = "coordination.k8s.io/v1";

/// The cluster's OpenAPI documents, by API version.
#[derive(Default)]
struct SchemaCache(HashMap<String, Arc<KindSchemas>>);

/// Identifies the schema of a kind.
#[derive(Clone, Copy)]
pub(crate) struct SchemaKey<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    /// The resource's plural name, by which its CRD is found.
    pub plural: &'a str,
}

impl<'a> From<&'a ApiResource> for SchemaKey<'a> {
    fn from(resource: &'a ApiResource) -> Self {
        Self { api_version: &resource.api_version, kind: &resource.kind, plural: &resource.plural }
    }
}

#[derive(Deserialize)]
struct Crd {
    spec: CrdSpec,
}

#[derive(Deserialize)]
struct CrdSpec {
    names: CrdNames,
    versions: Vec<CrdVersion>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CrdNames {
    kind: String,
    list_kind: String,
}

#[derive(Deserialize)]
struct CrdVersion {
    name: String,
    schema: Option<CrdValidation>,
}

#[derive(Deserialize)]
struct CrdValidation {
    #[serde(rename = "openAPIV3Schema")]
    definition: Definition,
}

impl SchemaKey<'_> {
    /// Calls `compile` with the kind's schema. A rejection is confirmed against a fresh schema, as an upgrade can
    /// outdate the cached one.
    pub(crate) async fn compile_with_schema<T>(
        self,
        context: &Context,
        compile: impl Fn(Arc<Schema>) -> Result<T>,
    ) -> Result<T> {
        let was_cached = self.get_cached_schema(context).is_some();
        let mut result = compile(self.load_schema(context).await?);
        if result.is_err() && was_cached {
            context.state::<SchemaCache>().lock().0.remove(self.api_version);
            result = compile(self.load_schema(context).await?);
        }
        result
            .map_err(|error| error.add_context(format_args!("invalid assertion on {} {}", self.api_version, self.kind)))
    }

    fn get_cached_schema(self, context: &Context) -> Option<Arc<Schema>> {
        context.state::<SchemaCache>().lock().0.get(self.api_version)?.by_kind.get(self.kind).cloned()
    }

    /// Returns `Schema::Any` for a kind that publishes no schema, as an aggregated API may.
    async fn load_schema(self, context: &Context) -> Result<Arc<Schema>> {
        if let Some(schema) = self.get_cached_schema(context) {
            return Ok(schema);
        }
        if let Some(schema) = self.read_custom_schema(context).await? {
            return Ok(schema);
        }
        Ok(load_kind_schemas(context, self.api_version).await?.by_kind.get(self.kind).cloned().unwrap_or_default())
    }

    /// Reads the CRD itself, every time, because the published OpenAPI document lags behind it.
    async fn read_custom_schema(self, context: &Context) -> Result<Option<Arc<Schema>>> {
        let Some((group, version)) = self.api_version.split_once('/').filter(|(group, _)| group.contains('.')) else {
            return Ok(None);
        };
        let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}.{group}", self.plural);
        let Some(Crd { spec }) = fetch_json(context, &path).await? else { return Ok(None) };
        let validation =
            spec.versions.into_iter().find(|served| served.name == version).and_then(|served| served.schema);
        let Some(validation) = validation else { return Ok(Some(Arc::default())) };
        let object_meta = load_kind_schemas(context, OBJECT_META_SOURCE).await?.object_meta.clone();
        let schema = validation.definition.convert_custom_resource(object_meta);
        Ok(Some(if self.kind == spec.names.kind {
            schema
        } else if self.kind == spec.names.list_kind {
            let mut fields =
                ["apiVersion", "kind", "metadata"].map(|name| (name.into(), Field::new(Arc::default()))).to_vec();
            fields.push(("items".into(), Field::new(Arc::new(Schema::List(schema)))));
            Arc::new(Schema::Object { fields: fields.into_iter().collect(), additional: None })
        } else {
            Arc::default()
        }))
    }
}

async fn load_kind_schemas(context: &Context, api_version: &str) -> Result<Arc<KindSchemas>> {
    let cache = context.state::<SchemaCache>();
    if let Some(schemas) = cache.lock().0.get(api_version) {
        return Ok(schemas.clone());
    }
    let prefix = if api_version.contains('/') { "apis" } else { "api" };
    let Some(document) = fetch_json::<Document>(context, &format!("/openapi/v3/{prefix}/{api_version}")).await? else {
        return Ok(Arc::default());
    };
    let schemas = Arc::new(document.convert_kinds(api_version));
    cache.lock().0.insert(api_version.into(), schemas.clone());
    Ok(schemas)
}

/// Returns `None` if nothing is served at `path`.
async fn fetch_json<T: DeserializeOwned + Send + 'static>(context: &Context, path: &str) -> Result<Option<T>> {
    let create_error = |cause: String| Error::unknown(format!("cannot read the schema at {path}: {cause}"));
    let Ok(request) = http::Request::get(path).header("accept", "application/json").body(Vec::new()) else {
        return Ok(None);
    };
    let text = match tokio::time::timeout(REQUEST_TIMEOUT, context.client().request_text(request)).await {
        Ok(Ok(text)) => text,
        Ok(Err(kube::Error::Api(status))) if status.code == 404 => return Ok(None),
        Ok(Err(error)) => return Err(create_error(Error::from(error).to_string())),
        Err(_) => return Err(create_error(format!("no reply in {}", crate::model::ScenarioDuration(REQUEST_TIMEOUT)))),
    };
    // The core API's document has 2 MB, and parsing it must not delay monitors.
    let parsed = tokio::task::spawn_blocking(move || serde_json::from_str(&text)).await.map_err(Error::inconclusive)?;
    parsed.map(Some).map_err(|error| create_error(error.to_string()))
}
