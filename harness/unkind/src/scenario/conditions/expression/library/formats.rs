//! Kubernetes' library of named string formats.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use cel::{DeclarationError, Env, Value};
use regex::Regex;

use super::urls::parse_url;

const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const LABEL_NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?";
const UUID: &str = "(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}";

/// A format, by its name.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Format(String);

bind_opaque_type!(Format, "kubernetes.NamedFormat");

pub(super) fn register_functions(environment: &mut Env) -> Result<(), DeclarationError> {
    declare_functions! { environment;
        function "format.named"(name: String) -> Option<Format> = test_format(&name, "").map(|_| Format(name));
        function "format.dns1123Label"() -> Format = Format("dns1123Label".into());
        function "format.dns1123Subdomain"() -> Format = Format("dns1123Subdomain".into());
        function "format.dns1035Label"() -> Format = Format("dns1035Label".into());
        function "format.dns1123LabelPrefix"() -> Format = Format("dns1123LabelPrefix".into());
        function "format.dns1123SubdomainPrefix"() -> Format = Format("dns1123SubdomainPrefix".into());
        function "format.dns1035LabelPrefix"() -> Format = Format("dns1035LabelPrefix".into());
        function "format.qualifiedName"() -> Format = Format("qualifiedName".into());
        function "format.labelValue"() -> Format = Format("labelValue".into());
        function "format.uri"() -> Format = Format("uri".into());
        function "format.uuid"() -> Format = Format("uuid".into());
        function "format.byte"() -> Format = Format("byte".into());
        function "format.date"() -> Format = Format("date".into());
        function "format.datetime"() -> Format = Format("datetime".into());
        method "validate"(format: Format, text: String) -> Option<Vec<Value>> =
            (test_format(&format.0, &text) != Some(true)).then(|| vec![format!("not a valid {}", format.0).into()]);
    }
    Ok(())
}

/// Whether `text` has the format `name`, or `None` if there is no such format.
fn test_format(name: &str, text: &str) -> Option<bool> {
    let matches = |text: &str, pattern: &str, max_length: usize| {
        text.len() <= max_length && Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|regex| regex.is_match(text))
    };
    Some(match name {
        "dns1123Label" => matches(text, DNS_LABEL, 63),
        "dns1123Subdomain" => matches(text, &format!(r"{DNS_LABEL}(\.{DNS_LABEL})*"), 253),
        "dns1035Label" => matches(text, "[a-z]([-a-z0-9]*[a-z0-9])?", 63),
        "dns1123LabelPrefix" | "dns1123SubdomainPrefix" | "dns1035LabelPrefix" => {
            let completed = text.strip_suffix('-').filter(|stem| !stem.is_empty()).map(|stem| format!("{stem}a"));
            test_format(name.trim_end_matches("Prefix"), completed.as_deref().unwrap_or(text))?
        }
        "qualifiedName" => match text.split_once('/') {
            Some((prefix, name)) => test_format("dns1123Subdomain", prefix)? && matches(name, LABEL_NAME, 63),
            None => matches(text, LABEL_NAME, 63),
        },
        "labelValue" => text.is_empty() || matches(text, LABEL_NAME, 63),
        "uri" => parse_url(text).is_ok(),
        "uuid" => matches(text, UUID, 36),
        "byte" => BASE64_STANDARD.decode(text).is_ok(),
        "date" => jiff::civil::Date::strptime("%Y-%m-%d", text).is_ok(),
        "datetime" => text.parse::<jiff::Timestamp>().is_ok(),
        _ => return None,
    })
}
