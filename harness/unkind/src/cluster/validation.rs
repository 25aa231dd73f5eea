//! Rejects selections that cannot select any object.

use std::sync::LazyLock;

use regex::Regex;

use super::{ResolvedKind, Selection};
use crate::model::{Error, Result};

/// Built-in kinds whose names need not be DNS subdomains.
const KINDS_WITH_FREE_FORM_NAMES: [&str; 12] = [
    "APIService",
    "CSIDriver",
    "CertificateSigningRequest",
    "ClusterRole",
    "ClusterRoleBinding",
    "ClusterTrustBundle",
    "Event",
    "IPAddress",
    "LeaseCandidate",
    "PodDisruptionBudget",
    "Role",
    "RoleBinding",
];
const DNS_LABEL_PATTERN: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

static DNS_LABEL: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("^{DNS_LABEL_PATTERN}$")).unwrap());
static LABEL_SELECTOR: LazyLock<Regex> = LazyLock::new(|| {
    let name = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
    let key = format!(r"({DNS_LABEL_PATTERN}(\.{DNS_LABEL_PATTERN})*/)?{name}");
    let value = format!(r"\s*({name})?\s*");
    let comparison = format!(r"\s*(==?|!=){value}|\s*[<>]\s*[0-9]+|\s+(in|notin)\s*\({value}(,{value})*\)");
    let requirement = format!(r"\s*(!\s*{key}|{key}({comparison})?)\s*");
    Regex::new(&format!(r"^(\s*|{requirement}(,{requirement})*)$")).unwrap()
});

/// Accepts a namespace name, `*` for all namespaces, and the empty string, which kubectl treats as unset.
pub(crate) fn validate_namespace(namespace: &str) -> Result<()> {
    if ["", "*"].contains(&namespace) || (namespace.len() <= 63 && DNS_LABEL.is_match(namespace)) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "no namespace can be named `{namespace}`: expected up to 63 lowercase letters, digits and `-`, or `*` for all"
    )))
}

pub(crate) fn validate_name(kind: &str, name: &str) -> Result<()> {
    let is_dns_subdomain = name.len() <= 253 && name.split('.').all(|label| DNS_LABEL.is_match(label));
    let problem = if name.contains('*') {
        "`name` takes no wildcard; use `selector`"
    } else if name.contains('/') {
        "`name` cannot contain `/`; use the fields `kind` and `namespace`"
    } else if ["", ".", ".."].contains(&name) || name.contains('%') {
        "expected a non-empty URL path segment"
    } else if ["Namespace", "Service"].contains(&kind) && (name.contains('.') || name.len() > 63) {
        "expected up to 63 lowercase letters, digits and `-`"
    } else if !is_dns_subdomain && !KINDS_WITH_FREE_FORM_NAMES.contains(&kind) {
        "expected up to 253 lowercase letters, digits, `-` and `.`, with a letter or digit at each end"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("no {kind} can be named `{name}`: {problem}")))
}

pub(crate) fn validate_label_selector(selector: &str) -> Result<()> {
    if LABEL_SELECTOR.is_match(selector) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "`{selector}` is not a label selector: expected requirements such as `app=web,tier in (a,b),!canary`"
    )))
}

impl Selection<'_> {
    /// Validates the syntax of `namespace`, `name` and `selector`.
    pub(crate) fn validate(&self) -> Result<()> {
        self.namespace.map_or(Ok(()), validate_namespace)?;
        self.name.map_or(Ok(()), |name| validate_name(self.kind, name))?;
        self.selector.map_or(Ok(()), validate_label_selector)
    }

    /// Rejects a `namespace` that appears to narrow a selection of a cluster-scoped kind. Beside a `name` it is
    /// harmless, and kubectl accepts it.
    pub(crate) fn validate_cluster_scope(&self) -> Result<()> {
        match self.namespace {
            Some(namespace) if self.name.is_none() && !["", "*"].contains(&namespace) => Err(Error::invalid(format!(
                "{} is cluster-scoped, so `namespace: {namespace}` has no effect; use `name` or `selector`",
                self.kind
            ))),
            _ => Ok(()),
        }
    }

    pub(crate) fn validate_scope(&self, kind: &ResolvedKind) -> Result<()> {
        if kind.is_namespaced { Ok(()) } else { self.validate_cluster_scope() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn label_selectors_follow_the_kubernetes_grammar() {
        let valid = ["", "a", "!a", "a=", "a==B", " a != b , c", "k8s.io/a-b=c_d.e", "a in (b, c),d notin(e)", "a>1"];
        for selector in valid {
            assert!(validate_label_selector(selector).is_ok(), "{selector}");
        }
        for selector in ["app: web", "a=b c=d", "a=web-*", "a in b", "a=b,", "=b", "!a=b", "a=b=c", "a/b/c", "a='b'"] {
            assert!(validate_label_selector(selector).is_err(), "{selector}");
        }
    }

    #[test]
    fn name_rules_depend_on_the_kind() {
        for (kind, name) in [("Pod", "a.b-0"), ("ClusterRole", "system:Node"), ("APIService", "v1.")] {
            assert!(validate_name(kind, name).is_ok(), "{kind} {name}");
        }
        for name in ["web-*", "deployment/web", "Web", "a b", "a:b", "web-", ""] {
            assert!(validate_name("Pod", name).is_err(), "{name}");
        }
        assert!(validate_name("Role", "default/web").is_err() && validate_name("Service", "web.default").is_err());
    }

    #[test]
    fn namespaces_are_dns_labels() {
        assert!(["*", "", "kube-system"].map(validate_namespace).iter().all(Result::is_ok));
        assert!(["kube-*", "Default", "a.b", "a,b"].map(validate_namespace).iter().all(Result::is_err));
    }
}
