//! The Kubernetes API: clients that hide no outage, and that follow the cluster through a change of CA.

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{Request, Response, request::Parts};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use kube::{
    Client, Config,
    client::Body,
    config::{KubeConfigOptions, Kubeconfig},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tower::BoxError;

use super::{Node, discovery::DiscoveryCache};
use crate::{
    host::{directories, yaml},
    model::{Error, ErrorContext, Result, ScenarioDuration, get_root_cause},
    redaction::register_request_body,
};

pub(crate) const ADMIN_KUBECONFIG: &str = "/etc/kubernetes/admin.conf";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(35); // just past the longest admission webhook timeout
const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);
/// As in client-go.
const MAX_THROTTLE_RETRIES: usize = 10;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(10);

/// A client's trusted CAs and its user, in the format of a kubeconfig.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ApiCredentials {
    pub authority_data: String,
    pub user: Value,
}

impl ApiCredentials {
    pub(crate) fn from_kubeconfig(text: &str, origin: &str) -> Result<Self> {
        let mut config = super::kubeconfig::Kubeconfig::parse(text, origin)?;
        let authority = config.get_cluster_mut()["certificate-authority-data"].as_str().map(String::from);
        let authority_data = authority.ok_or_else(|| Error::failed(format!("{origin} embeds no CA")))?;
        Ok(Self { authority_data, user: config.get_user() })
    }

    pub(crate) fn build_certificate_user(certificate: &str, key: &str) -> Value {
        json!({"client-certificate-data": BASE64_STANDARD.encode(certificate), "client-key-data": BASE64_STANDARD.encode(key)})
    }

    pub(crate) fn kubeconfig(&self, server: &str) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "unkind",
            "clusters": [{"name": "unkind", "cluster": {"server": server, "certificate-authority-data": self.authority_data}}],
            "users": [{"name": "unkind", "user": self.user}],
            "contexts": [{"name": "unkind", "context": {"cluster": "unkind", "user": "unkind"}}],
        })
    }

    /// Builds a client with its own connection pool.
    pub(crate) async fn connect(&self, port: u16) -> Result<Client> {
        let kubeconfig: Kubeconfig =
            serde_json::from_value(self.kubeconfig(&format_server_url(port))).or_failed("reading a kubeconfig")?;
        let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
        let mut config = config.or_failed("reading a kubeconfig")?;
        config.default_retry = false; // Retries would hide an outage as one slow response.
        config.proxy_url = None;
        config.connect_timeout = Some(Duration::from_secs(5));
        Client::try_from(config).or_failed("loading credentials")
    }
}

fn format_server_url(port: u16) -> String {
    format!("https://127.0.0.1:{port}")
}

/// Classifies an HTTP status, or the root cause of a client error. Neither a 401 nor a failed TLS handshake lets a
/// request through, so it is safe to send again.
fn is_credential_rejection(status: Result<u16, String>) -> bool {
    status.map_or_else(|cause| cause.contains("certificate"), |code| code == 401)
}

/// Returns the `Retry-After` delay of a 429 response, as sent while a watch cache initializes.
fn parse_retry_after<B>(response: &Response<B>) -> Option<Duration> {
    let header = response.headers().get(http::header::RETRY_AFTER).filter(|_| response.status() == 429)?;
    Some(Duration::from_secs(header.to_str().ok()?.parse().ok()?).min(MAX_RETRY_AFTER))
}

/// A cluster's API.
#[derive(Clone)]
pub struct Api {
    pub(crate) kubeconfig: PathBuf,
    /// The port of the load balancer, or of the only apiserver.
    pub(crate) port: u16,
    control_planes: Arc<[Node]>,
    admin: Arc<Mutex<AdminClients>>,

    pub(super) discovery: Arc<Mutex<DiscoveryCache>>,
}

struct AdminClients {
    credentials: ApiCredentials,
    clients: HashMap<u16, Client>,
}

impl Api {
    pub(crate) fn new(
        kubeconfig: PathBuf,
        port: u16,
        control_planes: Vec<Node>,
        credentials: ApiCredentials,
    ) -> Result<Self> {
        let admin = Arc::new(Mutex::new(AdminClients { credentials, clients: HashMap::new() }));
        let api = Self { kubeconfig, port, control_planes: control_planes.into(), admin, discovery: Arc::default() };
        api.save_kubeconfig().map(|()| api)
    }

    /// An administrator's client. It keeps working when the cluster's CA or `admin.conf` changes, and
    /// retries a 429 response that has a `Retry-After` header.
    pub fn client(&self) -> Client {
        self.build_client(self.port)
    }

    /// As [`Api::client`], for the apiserver of `node`, bypassing the load balancer.
    pub fn get_node_client(&self, node: &Node) -> Client {
        self.build_client(self.get_node_port(node))
    }

    fn get_node_port(&self, node: &Node) -> u16 {
        node.api_port.unwrap_or(self.port)
    }

    fn build_client(&self, port: u16) -> Client {
        let api = self.clone();
        let send = move |request| {
            let api = api.clone();
            async move { api.send(port, request).await }
        };
        Client::new(tower::service_fn(send), "default")
    }

    pub(crate) fn get_credentials(&self) -> ApiCredentials {
        self.admin.lock().credentials.clone()
    }

    async fn send(&self, port: u16, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let (head, body) = request.into_parts();
        let body = body.collect_bytes().await?;
        register_request_body(head.uri.path(), &body);
        // The 429 of an eviction is a disruption budget's decision, which the caller reports.
        let max_retries = if head.uri.path().ends_with("/eviction") { 0 } else { MAX_THROTTLE_RETRIES };
        for _ in 0..max_retries {
            let response = self.send_authenticated(port, &head, &body).await?;
            let Some(delay) = parse_retry_after(&response) else { return Ok(response) };
            tokio::time::sleep(delay).await;
        }
        self.send_authenticated(port, &head, &body).await
    }

    /// Sends a request, and sends it again if it was rejected for credentials that have since been replaced.
    async fn send_authenticated(&self, port: u16, head: &Parts, body: &Bytes) -> Result<Response<Body>, BoxError> {
        let attempt = async || {
            let cached_client = self.admin.lock().clients.get(&port).cloned();
            let client = match cached_client {
                Some(client) => client,
                None => {
                    let client = self.get_credentials().connect(port).await?;
                    self.admin.lock().clients.insert(port, client.clone());
                    client
                }
            };
            let response = client.send(Request::from_parts(head.clone(), body.clone().into()));
            Ok::<_, BoxError>(tokio::time::timeout(REQUEST_TIMEOUT, response).await.map_err(|_| "no reply in 35 s")??)
        };
        let (used_credentials, response) = (self.get_credentials(), attempt().await);
        let is_rejected = match &response {
            Ok(response) => is_credential_rejection(Ok(response.status().as_u16())),
            // Only `connect` returns an `Error`, if it cannot load the credentials.
            Err(error) => error.is::<Error>() || is_credential_rejection(Err(get_root_cause(error.as_ref()))),
        };
        if is_rejected && self.refresh_credentials(&used_credentials).await { attempt().await } else { response }
    }

    /// Whether `status` rejects `used_credentials` and the cluster has newer ones. The error is the client's root cause.
    pub(crate) async fn refresh_rejected_credentials(
        &self,
        used_credentials: &ApiCredentials,
        status: Result<u16, String>,
    ) -> bool {
        is_credential_rejection(status) && self.refresh_credentials(used_credentials).await
    }

    /// Returns whether the cluster's credentials differ from `used_credentials`, after a reload if that is needed.
    pub(crate) async fn refresh_credentials(&self, used_credentials: &ApiCredentials) -> bool {
        if self.get_credentials() == *used_credentials {
            let _ = self.reload().await;
        }
        self.get_credentials() != *used_credentials
    }

    /// Loads the credentials in `admin.conf` on the first control plane that can be read.
    pub async fn reload(&self) -> Result<()> {
        let mut result = Ok(());
        for node in self.control_planes.iter() {
            match node.read_credentials(ADMIN_KUBECONFIG).await {
                Ok(credentials) if credentials == self.get_credentials() => return Ok(()),
                Ok(credentials) => {
                    *self.admin.lock() = AdminClients { credentials, clients: HashMap::new() };
                    return self.save_kubeconfig();
                }
                Err(error) => result = Err(error),
            }
        }
        result
    }

    fn save_kubeconfig(&self) -> Result<()> {
        directories::write_atomically(
            &self.kubeconfig,
            yaml::write(&self.get_credentials().kubeconfig(&format_server_url(self.port))),
            0o600,
        )
    }

    /// Sends one request on a new connection, and returns the status and the body.
    pub(crate) async fn send_request(
        credentials: &ApiCredentials,
        port: u16,
        request: Request<Vec<u8>>,
        timeout: Duration,
    ) -> Result<(u16, String)> {
        Self::send_classified_request(credentials, port, request, timeout).await.0
    }

    /// As [`Api::send_request`], and also returns whether `credentials` were rejected or could not be loaded.
    pub(crate) async fn send_classified_request(
        credentials: &ApiCredentials,
        port: u16,
        request: Request<Vec<u8>>,
        timeout: Duration,
    ) -> (Result<(u16, String)>, bool) {
        register_request_body(request.uri().path(), request.body());
        let mut is_rejected = false;
        let exchange = async {
            let client = credentials.connect(port).await.inspect_err(|_| is_rejected = true)?;
            let response = client.send(request.map(Body::from)).await;
            let status = response.as_ref().map(|response| response.status().as_u16());
            is_rejected = is_credential_rejection(status.map_err(|error| get_root_cause(error)));
            let (head, body) = response?.into_parts();
            Ok((head.status.as_u16(), String::from_utf8_lossy(&body.collect_bytes().await?).into_owned()))
        };
        let response = tokio::time::timeout(timeout, exchange)
            .await
            .unwrap_or_else(|_| Err(Error::failed(format!("no reply in {}", ScenarioDuration(timeout)))));
        (response, is_rejected)
    }

    /// Requires a 200 from the node's own apiserver, on a fresh connection.
    pub(crate) async fn require_readyz(&self, node: &Node) -> Result<()> {
        self.require_health(node, "/readyz").await
    }

    /// The kubelet's probes carry no credential. It kills an apiserver that rejects them, though only minutes later.
    pub(crate) async fn require_probe_is_admitted(&self, node: &Node) -> Result<()> {
        let manifest = node.read_manifest(super::Component::KubeApiserver).await?.0;
        let may_reject =
            ["anonymous-auth", "authentication-config"].iter().any(|flag| manifest.get_flag(flag).is_some());
        let Some(path) = manifest.get_liveness_path().filter(|_| may_reject) else { return Ok(()) };
        let request = Request::get(&path).body(Vec::new()).or_failed("reading the apiserver's probe")?;
        let anonymous = ApiCredentials { user: json!({}), ..self.get_credentials() };
        let (status, _) = Self::send_request(&anonymous, self.get_node_port(node), request, HEALTH_TIMEOUT).await?;
        crate::require!(status == 200, "kube-apiserver on {node}: the kubelet's probe of {path} gets {status}");
        Ok(())
    }

    pub(crate) async fn require_health(&self, node: &Node, path: &str) -> Result<()> {
        let request = Request::get(path).body(Vec::new()).expect("the path is valid");
        let credentials = self.get_credentials();
        let (response, is_rejected) =
            Self::send_classified_request(&credentials, self.get_node_port(node), request, HEALTH_TIMEOUT).await;
        if is_rejected {
            self.refresh_credentials(&credentials).await;
        }
        let error = match response {
            Ok((200, _)) => return Ok(()),
            Ok((status, body)) => {
                let failed_checks = body.lines().filter_map(|line| line.strip_prefix("[-]")?.split(' ').next());
                let message = serde_json::from_str::<Status>(&body).ok().and_then(|status| status.message);
                let reasons = failed_checks.chain(message.as_deref()).collect::<Vec<_>>().join(", ");
                Error::failed(format!(
                    "/readyz gave {status}: {}",
                    if reasons.is_empty() { body.trim() } else { &reasons }
                ))
            }
            Err(error) => error,
        };
        Err(error.add_context(format_args!("kube-apiserver on {node}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_429_with_retry_after_is_retried() {
        let parse = |status, header| {
            parse_retry_after(&Response::builder().status(status).header(header, "2").body(()).unwrap())
        };
        assert_eq!(parse(429, "retry-after"), Some(Duration::from_secs(2)));
        assert_eq!((parse(429, "age"), parse(503, "retry-after")), (None, None));
    }
}
