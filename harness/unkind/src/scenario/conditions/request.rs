//! One request, with a chosen credential, to a chosen apiserver, on a connection of its own.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Condition, SchemaKey,
    assertion::{bind_pattern, check_pattern},
    matcher::{self, Comparison},
    resource_path::ResourcePath,
    schema::Schema,
};
use crate::{
    cluster::{Api, ApiCredentials, Component, Node},
    model::{Error, ErrorContext, Names, Pattern, Result, ScenarioDuration, fields},
    redaction::truncate_redacted,
    require,
    scenario::{Checker, Context, namespaces::require_namespace_existed},
};

const MAX_SHOWN_BYTES: usize = 500;
const WHO_AM_I: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";

/// Whom a request says it is from, where that takes no secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Credential {
    /// The cluster's administrator.
    Admin,
    /// Nobody.
    Anonymous,
}

fields! {
    /// A request to the API gets the expected answer.
    Request {} optional {
        /// The path and query. Without one, the request asks who it is from.
        path: String,
        /// By default GET, or POST with a `body`.
        method: String,
        /// A JSON body.
        body: Value,
        /// The apiservers to ask, each of which must answer so. By default, the cluster's endpoint.
        node: Names,
        /// By default, `admin`.
        credential: Credential,
        /// A bearer token to send in place of that.
        token: String,
        /// A client certificate on the node to send in place of that: a path without its `.crt` and `.key`.
        certificate: String,
        /// A kubeconfig on the node, whose CA and credential are used.
        kubeconfig: String,
        /// The expected status. By default, any success.
        status: i64,
        /// What the answer's body must match.
        output: Pattern,
        /// Fields that the answer's JSON must have.
        matches: Value,
        /// The user that the apiserver must take the request to be from.
        username: String,
        /// Groups that this user must be in.
        groups: Vec<String>,
        /// How long an answer may take. By default, 5s.
        timeout: ScenarioDuration,
    }
}

impl Request {
    /// A GET of this path.
    pub fn get(path: &str) -> Self {
        Self::new().path(path)
    }

    fn build(&self) -> Result<http::Request<Vec<u8>>> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let body = self.body.as_ref().or(self.path.is_none().then_some(&review));
        let method = self.method.as_deref().unwrap_or(if body.is_some() { "POST" } else { "GET" }).to_uppercase();
        let media = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder().method(method.as_str()).uri(self.path.as_deref().unwrap_or(WHO_AM_I));
        request
            .header("content-type", media)
            .body(body.map(|body| body.to_string().into()).unwrap_or_default())
            .or_invalid("bad request")
    }

    async fn access(&self, api: &Api, node: &Node) -> Result<ApiCredentials> {
        let user = if let Some(path) = &self.kubeconfig {
            return node.read_credentials(path).await;
        } else if let Some(path) = &self.certificate {
            node.read_key_pair(path)
                .await
                .map(|pair| ApiCredentials::build_certificate_user(&pair.certificate, &pair.key))?
        } else if let Some(token) = &self.token {
            if token.trim().is_empty() {
                return Err(Error::invalid("`token` is empty, so the request would be anonymous")
                    .with_hint("check the step that sets it, or write `credential: anonymous`"));
            }
            json!({"token": token})
        } else if self.credential == Some(Credential::Anonymous) {
            json!({})
        } else {
            return Ok(api.get_credentials());
        };
        Ok(ApiCredentials { user, ..api.get_credentials() })
    }

    async fn send_and_verify(&self, context: &Context, node: &Node, port: u16) -> Result<()> {
        let api = context.cluster().api();
        let within = self.timeout.map_or(Duration::from_secs(5), |limit| limit.0);
        let admin_credentials = api.get_credentials();
        let send = async || {
            let credentials = self.access(api, node).await?;
            Ok::<_, Error>(Api::send_classified_request(&credentials, port, self.build()?, within).await)
        };
        let (mut response, is_rejected) = send().await?;
        // The harness's own trust and credential follow the cluster's, so a CA rotation is not mistaken for an outage.
        if is_rejected && api.refresh_credentials(&admin_credentials).await {
            response = send().await?.0;
        }

        // The condition is that a response arrives, so a refused connection or a timeout makes it false.
        let (status, body) = response.map_err(Error::into_failure)?;
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        let format_body = || match matcher::is_sensitive(&json) {
            true => "(concealed)".to_owned(),
            false => truncate_redacted(json["message"].as_str().unwrap_or(&body).trim(), MAX_SHOWN_BYTES),
        };
        match self.status {
            Some(expected) if expected != i64::from(status) => {
                let error = Error::failed(format!("got {status}")).append_input(format!(", expected {expected}"));
                return Err(error.append_observed(format!(": {}", format_body())));
            }
            Some(_) => {}
            None => require!((200..300).contains(&status), "got {status}, expected success: {}", format_body()),
        }
        self.require_meaningful_absence(context, status, &json).await?;
        if let Some(pattern) = &self.output {
            require!(pattern.is_in(&body)?, "the answer does not match `output`: {}", format_body());
        }
        let identity = [
            self.username.as_ref().map(|name| json!({"username": name})),
            self.groups.as_ref().map(|all| json!({"groups": all})),
        ];
        for user in identity.into_iter().flatten() {
            require_match(&json!({"status": {"userInfo": user}}), &json, &Schema::Any)?;
        }
        let Some(pattern) = &self.matches else { return Ok(()) };
        require!(!json.is_null(), "the answer is not JSON: {}", format_body());
        self.match_response(context, pattern, &json).await
    }

    fn parse_path(&self) -> ResourcePath<'_> {
        ResourcePath::parse(self.path.as_deref().unwrap_or(WHO_AM_I))
    }

    /// A misspelt namespace or resource also gives a 404 or an empty list.
    async fn require_meaningful_absence(&self, context: &Context, status: u16, response: &Value) -> Result<()> {
        let path = self.parse_path();
        // The Status of a missing object names it.
        let is_unserved = status == 404 && response["kind"] == "Status" && response["details"]["name"].is_null();
        if is_unserved && path.name.is_some() {
            return Err(Error::unknown("got 404, because the API does not serve this resource or subresource")
                .with_hint("check the path; to assert that a resource is not served, request its collection"));
        }
        match path.namespace.filter(|_| status == 404 || response["items"] == json!([])) {
            Some(namespace) => require_namespace_existed(context, namespace).await,
            None => Ok(()),
        }
    }

    async fn match_response(&self, context: &Context, pattern: &Value, response: &Value) -> Result<()> {
        let untyped_result = require_match(&bind_pattern(pattern, &Schema::Any)?, response, &Schema::Any);
        let (Some(api_version), Some(kind)) = (response["apiVersion"].as_str(), response["kind"].as_str()) else {
            return untyped_result;
        };
        // Fields that are present and equal are valid. Not reading the schema then keeps the condition independent of
        // the administrator's access to the API.
        if untyped_result.is_ok() && !has_empty_value(pattern) {
            return Ok(());
        }
        let key = SchemaKey { api_version, kind, plural: self.parse_path().plural };
        let compile = |schema: Arc<Schema>| Ok((bind_pattern(pattern, &schema)?, schema));
        let (pattern, schema) = key.compile_with_schema(context, compile).await?;
        require_match(&pattern, response, &schema)
    }
}

fn require_match(pattern: &Value, response: &Value, schema: &Schema) -> Result<()> {
    match matcher::compare(pattern, response, schema) {
        Comparison::Equal => Ok(()),
        _ => Err(matcher::describe_mismatch("the answer", pattern, response, schema)),
    }
}

/// Whether `pattern` contains `null`, `[]` or `{}`, whose match does not show that they are valid.
fn has_empty_value(pattern: &Value) -> bool {
    match pattern {
        Value::Array(elements) => elements.is_empty() || elements.iter().any(has_empty_value),
        Value::Object(fields) => fields.is_empty() || fields.values().any(has_empty_value),
        scalar => scalar.is_null(),
    }
}

#[async_trait]
impl Condition for Request {
    fn get_timeout(&self) -> Option<ScenarioDuration> {
        self.timeout
    }

    async fn holds(&self, context: &Context) -> Result<()> {
        let cluster = context.cluster();
        let (api, request) = (cluster.api(), self.build()?);
        let what = format!("{} {}", request.method(), request.uri());
        let Some(names) = &self.node else {
            return self
                .send_and_verify(context, &cluster.nodes[0], api.port)
                .await
                .map_err(|error| error.add_input_context(what));
        };
        for node in cluster.nodes(names).await? {
            let result = self.send_and_verify(context, node, node.api_port.unwrap_or(api.port)).await;
            result.map_err(|error| error.add_context(format_args!("on {node}")).add_input_context(&what))?;
        }
        Ok(())
    }

    fn check(&self, checker: &mut Checker) {
        if let Some(names) = &self.node {
            checker.component("node", names, Component::KubeApiserver);
        }
        match &self.path {
            Some(path) if path.contains("${") => {}
            Some(path) if !path.starts_with('/') => checker.reject("path", "a path starts with `/`"),
            _ => drop(checker.accept("path", self.build())),
        }
        let credentials =
            [self.credential.is_some(), self.token.is_some(), self.certificate.is_some(), self.kubeconfig.is_some()];
        checker.require(
            "",
            credentials.iter().filter(|given| **given).count() <= 1,
            "give one of `credential`, `token`, `certificate`, `kubeconfig`",
        );
        checker.require(
            "path",
            self.path.is_none() || (self.username.is_none() && self.groups.is_none()),
            "`username` and `groups` take no `path`",
        );
        checker.node_path("certificate", &self.certificate);
        checker.node_path("kubeconfig", &self.kubeconfig);
        checker.pattern("output", &self.output);
        if let Some(pattern) = &self.matches {
            check_pattern(checker, pattern);
        }
    }
}
