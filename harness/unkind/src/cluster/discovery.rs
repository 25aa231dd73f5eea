//! Resolves a kind to an API resource, in the order that kubectl uses.

use std::collections::{HashMap, HashSet};

use kube::{
    core::{GroupVersion, GroupVersionKind, discovery::v2::APIGroupDiscovery},
    discovery::{ApiResource, Scope, verbs},
};

use super::{Api, Selection};
use crate::model::{Error, ErrorContext, Result, suggest_name};

/// A kind in one API version that the cluster serves.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ResolvedKind {
    pub resource: ApiResource,
    pub is_namespaced: bool,
    pub supports_watch: bool,
}

/// Discovery results, keyed by `[apiVersion ]Kind`.
#[derive(Default)]
pub(super) struct DiscoveryCache {
    kinds: HashMap<String, ResolvedKind>,
    /// Survives invalidation, to distinguish a removed kind from a misspelt one.
    previously_served: HashSet<String>,
}

fn format_cache_key(selection: Selection<'_>) -> String {
    format!("{} {}", selection.api_version.unwrap_or_default(), selection.kind).trim().into()
}

/// Lists the kinds of `groups` by priority. The apiserver sorts groups by priority and versions by preference.
/// Versions whose aggregated apiserver is unavailable are skipped, as in kubectl.
fn flatten_groups(groups: &[APIGroupDiscovery]) -> Vec<ResolvedKind> {
    let mut kinds = Vec::new();
    for group in groups {
        let group_name = group.metadata.as_ref().and_then(|metadata| metadata.name.as_deref()).unwrap_or_default();
        for version in group.versions.iter().filter(|version| version.freshness.as_deref() != Some("Stale")) {
            kinds.extend(version.resources.iter().filter_map(|resource| {
                let kind = resource.response_kind.as_ref()?.kind.as_deref()?;
                let gvk = GroupVersionKind::gvk(group_name, version.version.as_deref()?, kind);
                Some(ResolvedKind {
                    resource: ApiResource::from_gvk_with_plural(&gvk, resource.resource.as_deref()?),
                    is_namespaced: resource.scope.as_deref() == Some("Namespaced"),
                    supports_watch: resource.verbs.iter().any(|verb| verb == verbs::WATCH),
                })
            }));
        }
    }
    kinds
}

impl Api {
    /// Resolves the kind of `selection`. A kind that is not served is unknown, not invalid: its CRD may be pending.
    pub(crate) async fn resolve_kind(&self, selection: Selection<'_>) -> Result<ResolvedKind> {
        let key = format_cache_key(selection);
        if let Some(cached) = self.discovery.lock().kinds.get(&key) {
            return Ok(cached.clone());
        }
        let served = match selection.api_version {
            Some(api_version) => self.discover_version(api_version.parse().or_invalid("reading apiVersion")?).await,
            None => self.discover_all().await,
        };
        let served = served.map_err(|error| Error::from(error).add_context(format_args!("looking up {key}")))?;
        let Some(resolved) = served.into_iter().find(|served| served.resource.kind == selection.kind) else {
            return Err(self.explain_missing_kind(selection).await);
        };
        let mut cache = self.discovery.lock();
        // A CRD update can change the preferred version, so only a pinned or built-in kind is cached.
        let group = &resolved.resource.group;
        if selection.api_version.is_some() || !group.contains('.') {
            cache.kinds.insert(key.clone(), resolved.clone());
        }
        cache.previously_served.extend([key, format!("{} {}", resolved.resource.api_version, selection.kind)]);
        Ok(resolved)
    }

    /// Converts the error of a request for `selection`. A 404 invalidates its discovery entry, and is replaced by the
    /// discovery error if the kind is no longer served.
    pub(super) async fn convert_request_error(&self, selection: Selection<'_>, error: kube::Error) -> Error {
        if has_status(&error, 404) {
            self.discovery.lock().kinds.remove(&format_cache_key(selection));
            if let Err(discovery_error) = self.resolve_kind(selection).await {
                return discovery_error;
            }
        }
        error.into()
    }

    async fn discover_version(&self, version: GroupVersion) -> kube::Result<Vec<ResolvedKind>> {
        let resources = match kube::discovery::pinned_group(&self.client(), &version).await {
            Err(error) if has_status(&error, 404) => Vec::new(),
            group => group?.recommended_resources(),
        };
        let kinds = resources.into_iter().map(|(resource, capabilities)| ResolvedKind {
            resource,
            is_namespaced: capabilities.scope == Scope::Namespaced,
            supports_watch: capabilities.supports_operation(verbs::WATCH),
        });
        Ok(kinds.collect())
    }

    async fn discover_all(&self) -> kube::Result<Vec<ResolvedKind>> {
        let client = self.client();
        let (core, named) =
            tokio::try_join!(client.list_core_api_versions_aggregated(), client.list_api_groups_aggregated())?;
        Ok([flatten_groups(&core.items), flatten_groups(&named.items)].concat())
    }

    async fn explain_missing_kind(&self, selection: Selection<'_>) -> Error {
        let key = format_cache_key(selection);
        let was_served = self.discovery.lock().previously_served.contains(&key);
        let suffix = if was_served { ": it is no longer served" } else { "" };
        let error = Error::unknown(format!("the API serves no kind {key}{suffix}"));
        let served = self.discover_all().await.unwrap_or_default();
        let resources = served.iter().map(|served| &served.resource);
        if let Some(other) = resources.clone().find(|resource| resource.kind == selection.kind) {
            return error.with_hint(format!("{} is served as `apiVersion: {}`", other.kind, other.api_version));
        }
        match suggest_name(selection.kind, resources.map(|resource| resource.kind.as_str())) {
            Some(kind) if !was_served => error.with_hint(format!("did you mean `{kind}`?")),
            _ => error,
        }
    }
}

/// Whether `error` is an API response with the HTTP status `code`.
pub(super) fn has_status(error: &kube::Error, code: u16) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == code)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn flatten_groups_keeps_server_order_and_skips_stale_versions() {
        let build_group = |name: &str, freshness: &str| {
            let resources = json!([{"resource": "widgets", "responseKind": {"kind": "Widget"}}, {"resource": "other"}]);
            json!({"metadata": {"name": name}, "versions": [
                {"version": "v2", "freshness": freshness, "resources": resources},
                {"version": "v1", "resources": resources},
            ]})
        };
        let groups = json!([build_group("z.io", "Current"), build_group("a.io", "Stale")]);
        let kinds = flatten_groups(&serde_json::from_value::<Vec<_>>(groups).unwrap());
        let api_versions: Vec<_> = kinds.iter().map(|kind| kind.resource.api_version.as_str()).collect();
        assert_eq!(api_versions, ["z.io/v2", "z.io/v1", "a.io/v1"]);
    }
}
