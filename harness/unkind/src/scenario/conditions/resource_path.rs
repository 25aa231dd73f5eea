//! The parts of a path of the Kubernetes API.

/// A path of the form `/api/VERSION` or `/apis/GROUP/VERSION`, then `[/namespaces/NAMESPACE]/PLURAL[/NAME...]`.
#[derive(Debug, Default, PartialEq)]
pub(super) struct ResourcePath<'a> {
    pub namespace: Option<&'a str>,
    /// Empty if the path names no resource.
    pub plural: &'a str,
    pub name: Option<&'a str>,
}

impl<'a> ResourcePath<'a> {
    pub(super) fn parse(path_and_query: &'a str) -> Self {
        let path = path_and_query.split('?').next().unwrap_or_default();
        let segments: Vec<&str> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let (["api", _, segments @ ..] | ["apis", _, _, segments @ ..]) = &segments[..] else { return Self::default() };
        match segments {
            ["namespaces", namespace, plural, rest @ ..] if !["status", "finalize"].contains(plural) => {
                Self { namespace: Some(namespace), plural, name: rest.first().copied() }
            }
            [plural, rest @ ..] => Self { namespace: None, plural, name: rest.first().copied() },
            [] => Self::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn core_and_group_paths_are_parsed() {
        for (path, namespace, plural, name) in [
            ("/api/v1/namespaces/a/pods/b/log?follow=1", Some("a"), "pods", Some("b")),
            ("/apis/apps/v1/namespaces/a/deployments/", Some("a"), "deployments", None),
            ("/api/v1/namespaces/a/status", None, "namespaces", Some("a")),
            ("/apis/example.com/v1/widgets", None, "widgets", None),
            ("/readyz/etcd", None, "", None),
        ] {
            assert_eq!(ResourcePath::parse(path), ResourcePath { namespace, plural, name }, "{path}");
        }
    }
}
