//! CustomResourceDefinition and the admission webhook configurations.

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct CustomResourceDefinition {
    pub spec: DefinitionSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct DefinitionSpec {
    pub group: String,
    pub names: DefinitionNames,
    pub versions: Vec<DefinitionVersion>,
    conversion: Option<Conversion>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct DefinitionNames {
    pub kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct DefinitionVersion {
    pub name: String,
    pub served: Option<bool>,
}

#[derive(Deserialize)]
struct Conversion {
    /// The API requires it for the strategy `Webhook`, and forbids it otherwise.
    webhook: Option<Webhook>,
}

impl CustomResourceDefinition {
    pub(crate) fn into_conversion_webhook(self) -> Option<Webhook> {
        self.spec.conversion?.webhook
    }

    pub(crate) fn has_conversion_webhook(&self) -> bool {
        self.spec.conversion.as_ref().is_some_and(|conversion| conversion.webhook.is_some())
    }
}

/// A ValidatingWebhookConfiguration or a MutatingWebhookConfiguration.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct WebhookConfiguration {
    pub webhooks: Vec<Webhook>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Webhook {
    pub client_config: ClientConfig,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ClientConfig {
    /// `None` for a webhook that is addressed by a URL.
    pub service: Option<ServiceReference>,
}

#[derive(Deserialize)]
pub(crate) struct ServiceReference {
    pub namespace: String,
    pub name: String,
}
