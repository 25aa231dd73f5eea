//! Kubernetes' semver library.

use cel::{DeclarationError, Env};

/// A version without its build metadata, which has no precedence.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Version(semver::Version);

bind_opaque_type!(Version, "kubernetes.Semver");

pub(super) fn register_functions(environment: &mut Env) -> Result<(), DeclarationError> {
    declare_functions! { environment;
        function "semver"(text: String) -> Version = parse_version(&text, false)?;
        function "semver"(text: String, normalizes: bool) -> Version = parse_version(&text, normalizes)?;
        function "isSemver"(text: String) -> bool = parse_version(&text, false).is_ok();
        function "isSemver"(text: String, normalizes: bool) -> bool = parse_version(&text, normalizes).is_ok();
        method "major"(version: Version) -> i64 = version.0.major.try_into()?;
        method "minor"(version: Version) -> i64 = version.0.minor.try_into()?;
        method "patch"(version: Version) -> i64 = version.0.patch.try_into()?;
    }
    declare_ordering_methods!(environment, Version);
    Ok(())
}

fn parse_version(text: &str, normalizes: bool) -> Result<Version, semver::Error> {
    let version = if normalizes { normalize_version(text).parse() } else { text.parse() }?;
    Ok(Version(semver::Version { build: semver::BuildMetadata::EMPTY, ..version }))
}

/// Removes a `v` prefix and leading zeros, and adds a missing minor or patch number.
fn normalize_version(text: &str) -> String {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (core, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let mut numbers: Vec<String> = core
        .split('.')
        .map(|part| part.parse::<u64>().map_or_else(|_| part.into(), |number| number.to_string()))
        .collect();
    numbers.resize(numbers.len().max(3), "0".into());
    numbers.join(".") + suffix
}
