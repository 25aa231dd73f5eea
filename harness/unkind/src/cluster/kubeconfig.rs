//! The cluster and the user that a kubeconfig's current context selects.

use serde_json::{Value, json};

use crate::{
    host::yaml,
    model::{Error, Result},
    require,
};

/// A parsed kubeconfig, with all of its fields kept.
pub(super) struct Kubeconfig {
    pub document: Value,
    cluster_index: usize,
    /// `None` if the context names no user, which makes its requests anonymous.
    user_index: Option<usize>,
}

impl Kubeconfig {
    /// Parses `text`, which messages call `origin`. Without a current context, as in `cluster-info`, the first cluster
    /// and the first user are selected.
    pub(super) fn parse(text: &str, origin: &str) -> Result<Self> {
        let document = yaml::document(text, origin).map_err(Error::failed)?;
        require!(document["clusters"][0].is_object(), "{origin} is no kubeconfig: it has no `clusters`");
        let Some(context_name) = get_text(&document["current-context"]) else {
            let user_index = document["users"][0].is_object().then_some(0);
            return Ok(Self { document, cluster_index: 0, user_index });
        };
        let find_index = |list: &str, name: &str| {
            let index = document[list].as_array().into_iter().flatten().position(|entry| entry["name"] == name);
            index.ok_or_else(|| {
                Error::failed(format!("{origin}: `{list}` has no entry `{name}` for the current context"))
            })
        };
        let context = &document["contexts"][find_index("contexts", context_name)?]["context"];
        let cluster_index = find_index("clusters", context["cluster"].as_str().unwrap_or_default())?;
        let user_index = get_text(&context["user"]).map(|name| find_index("users", name)).transpose()?;
        Ok(Self { document, cluster_index, user_index })
    }

    pub(super) fn has_current_context(&self) -> bool {
        get_text(&self.document["current-context"]).is_some()
    }

    pub(super) fn get_cluster_mut(&mut self) -> &mut Value {
        &mut self.document["clusters"][self.cluster_index]["cluster"]
    }

    pub(super) fn get_user(&self) -> Value {
        let user = self.user_index.map(|index| &self.document["users"][index]["user"]);
        user.filter(|user| user.is_object()).cloned().unwrap_or_else(|| json!({}))
    }

    /// Replaces the selected user's credential. Returns `None` if no user is selected.
    pub(super) fn set_user(&mut self, user: Value) -> Option<()> {
        self.user_index.map(|index| self.document["users"][index]["user"] = user)
    }
}

/// Returns a string field, unless it is unset, which client-go also writes as `""`.
pub(super) fn get_text(field: &Value) -> Option<&str> {
    field.as_str().filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_CONTEXTS: &str = "
        clusters: [{name: a, cluster: {server: a}}, {name: b, cluster: {server: b}}]
        users: [{name: a, user: {token: a}}, {name: b, user: {token: b}}]
        contexts:
          - {name: second, context: {cluster: b, user: b}}
          - {name: anonymous, context: {cluster: a}}
          - {name: dangling, context: {cluster: a, user: c}}
        current-context: ";

    #[test]
    fn current_context_selects_cluster_and_user() {
        let parse = |context_name| Kubeconfig::parse(&format!("{TWO_CONTEXTS}{context_name}"), "test.conf");
        let mut config = parse("second").unwrap();
        assert_eq!(config.get_user(), json!({"token": "b"}));
        assert_eq!(config.get_cluster_mut()["server"], "b");
        assert_eq!(parse("anonymous").unwrap().get_user(), json!({}));
        assert!(parse("dangling").is_err() && parse("undefined").is_err());
    }
}
