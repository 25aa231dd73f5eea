//! Kubernetes' URL library.

use std::collections::HashMap;

use cel::{DeclarationError, Env};
use http::Uri;

use super::binding::FunctionError;

/// An absolute URL or an absolute path. Unlike a WHATWG URL, it keeps a default port, as Go's does.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Url(Uri);

bind_opaque_type!(Url, "kubernetes.URL");

pub(super) fn register_functions(environment: &mut Env) -> Result<(), DeclarationError> {
    declare_functions! { environment;
        function "url"(text: String) -> Url = Url(parse_url(&text)?);
        function "isURL"(text: String) -> bool = parse_url(&text).is_ok();
        method "getScheme"(url: Url) -> String = url.0.scheme_str().unwrap_or_default().into();
        method "getHost"(url: Url) -> String =
            url.0.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default().into();
        method "getHostname"(url: Url) -> String = url.0.host().unwrap_or_default().trim_matches(['[', ']']).into();
        method "getPort"(url: Url) -> String = url.0.port().map(|port| port.to_string()).unwrap_or_default();
        method "getEscapedPath"(url: Url) -> String = url.0.path().into();
        method "getQuery"(url: Url) -> HashMap<String, Vec<String>> = parse_query(url.0.query().unwrap_or_default());
    }
    Ok(())
}

pub(super) fn parse_url(text: &str) -> Result<Uri, FunctionError> {
    let uri: Uri = text.replace(' ', "%20").parse()?;
    if uri.scheme().is_none() && !text.starts_with('/') {
        return Err(format!("`{text}` is neither an absolute URL nor an absolute path").into());
    }
    Ok(uri)
}

fn parse_query(query: &str) -> HashMap<String, Vec<String>> {
    let mut parameters = HashMap::<_, Vec<_>>::new();
    for (name, value) in form_urlencoded::parse(query.as_bytes()).into_owned() {
        parameters.entry(name).or_default().push(value);
    }
    parameters
}
