//! Converts OpenAPI v3 definitions to a [`Schema`].

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use kube::core::GroupVersionKind;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::{Field, Schema, omitted};

const OBJECT_META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";

/// The keywords of an OpenAPI schema object that determine a type.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Definition {
    #[serde(rename = "$ref")]
    reference: Option<String>,
    all_of: Vec<Definition>,
    r#type: String,
    format: String,
    pattern: String,
    r#enum: Vec<Value>,
    default: Option<IgnoredAny>,
    nullable: bool,
    minimum: Option<f64>,
    items: Option<Box<Definition>>,
    properties: BTreeMap<String, Definition>,
    additional_properties: Option<AdditionalProperties>,
    #[serde(rename = "x-kubernetes-int-or-string")]
    is_int_or_string: bool,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    preserves_unknown_fields: bool,
    #[serde(rename = "x-kubernetes-embedded-resource")]
    is_embedded_resource: bool,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<GroupVersionKind>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum AdditionalProperties {
    Allowed(bool),
    Typed(Box<Definition>),
}

/// The OpenAPI document of one API version. Its `paths`, which are most of it, are skipped.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Document {
    components: Components,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Components {
    schemas: HashMap<String, Definition>,
}

/// The schemas of one API version.
#[derive(Default)]
pub(super) struct KindSchemas {
    pub by_kind: HashMap<String, Arc<Schema>>,
    pub object_meta: Arc<Schema>,
}

impl Document {
    pub(super) fn convert_kinds(&self, api_version: &str) -> KindSchemas {
        let mut converter = Converter { definitions: &self.components.schemas, converted: HashMap::new() };
        let mut by_kind = HashMap::new();
        for (name, definition) in &self.components.schemas {
            for kind in definition.kinds.iter().filter(|kind| kind.api_version() == api_version) {
                by_kind.insert(kind.kind.clone(), converter.resolve_reference(name));
            }
        }
        KindSchemas { by_kind, object_meta: converter.resolve_reference(OBJECT_META) }
    }
}

impl Definition {
    /// Converts the `openAPIV3Schema` of a CRD, which leaves `metadata` implicit.
    pub(super) fn convert_custom_resource(mut self, object_meta: Arc<Schema>) -> Arc<Schema> {
        self.is_embedded_resource = true;
        let converted = HashMap::from([(OBJECT_META.to_owned(), object_meta)]);
        Converter { definitions: &HashMap::new(), converted }.convert(&self, Location::CustomRoot)
    }
}

/// Where a definition stands, which determines the meaning of its omitted fields.
#[derive(Clone, Copy, PartialEq)]
enum Location<'a> {
    /// In the type of this name in an OpenAPI document.
    Builtin(&'a str),
    CustomRoot,
    CustomStatus,
    CustomOther,
}

struct Converter<'a> {
    definitions: &'a HashMap<String, Definition>,
    converted: HashMap<String, Arc<Schema>>,
}

impl Converter<'_> {
    fn resolve_reference(&mut self, name: &str) -> Arc<Schema> {
        if let Some(schema) = self.converted.get(name) {
            return schema.clone();
        }
        // A recursive type, such as JSONSchemaProps, is untyped below its first level.
        self.converted.insert(name.into(), Arc::default());
        let schema = match self.definitions.get(name) {
            _ if name.ends_with(".api.resource.Quantity") => Arc::new(Schema::Quantity),
            Some(definition) => self.convert(definition, Location::Builtin(name)),
            None => Arc::default(),
        };
        self.converted.insert(name.into(), schema.clone());
        schema
    }

    fn convert(&mut self, definition: &Definition, location: Location) -> Arc<Schema> {
        if let Some(reference) = definition.all_of.iter().chain([definition]).find_map(|part| part.reference.as_ref()) {
            return self.resolve_reference(reference.trim_start_matches("#/components/schemas/"));
        }
        Arc::new(match definition.r#type.as_str() {
            // A CRD has no quantity type. Generators emit this pattern for one.
            _ if definition.pattern.contains("[KMGTPE]i") => Schema::Quantity,
            _ if definition.is_int_or_string || definition.format == "int-or-string" => Schema::IntOrString,
            "boolean" => Schema::Boolean,
            "integer" => Schema::Integer,
            "number" => Schema::Number,
            "string" => Schema::String {
                enum_values: definition.r#enum.iter().filter_map(Value::as_str).map(String::from).collect(),
                is_base64: definition.format == "byte",
            },
            "array" => {
                Schema::List(definition.items.as_ref().map(|items| self.convert(items, location)).unwrap_or_default())
            }
            "object" => self.convert_object(definition, location),
            _ if definition.is_embedded_resource => self.convert_object(definition, location),
            _ => Schema::Any,
        })
    }

    fn convert_object(&mut self, definition: &Definition, location: Location) -> Schema {
        let mut fields = BTreeMap::new();
        for (name, property) in &definition.properties {
            fields.extend(self.convert_field(name, property, location).map(|field| (name.clone(), field)));
        }
        if definition.is_embedded_resource {
            fields.extend(["apiVersion", "kind"].map(|name| (name.into(), Field::new(Arc::new(Schema::STRING)))));
            fields.insert("metadata".into(), Field::new(self.resolve_reference(OBJECT_META)));
        }
        // The apiserver prunes unknown fields of custom resources only. RawExtension is an object without properties.
        let is_open =
            definition.preserves_unknown_fields || (fields.is_empty() && matches!(location, Location::Builtin(_)));
        let additional = match &definition.additional_properties {
            Some(AdditionalProperties::Typed(values)) => Some(self.convert(values, location)),
            Some(AdditionalProperties::Allowed(true)) => Some(Arc::default()),
            _ => is_open.then(Arc::default),
        };
        Schema::Object { fields, additional: additional.map(Field::new) }
    }

    /// Returns `None` for a write-only field.
    fn convert_field(&mut self, name: &str, property: &Definition, parent: Location) -> Option<Field> {
        let location = match parent {
            Location::CustomRoot if name == "status" => Location::CustomStatus,
            Location::CustomRoot => Location::CustomOther,
            other => other,
        };
        let mut field = Field::new(self.convert(property, location));
        let is_value_field = match parent {
            Location::Builtin("io.k8s.api.core.v1.Secret") if name == "stringData" => return None,
            // unkind removes it from the objects that it reads, so a missing list is not an empty one.
            Location::Builtin(OBJECT_META) if name == "managedFields" => return Some(field),
            Location::Builtin(type_name) => {
                // ConditionStatus is published without its values.
                if name == "status" && type_name.starts_with("io.k8s.") && type_name.ends_with("Condition") {
                    let enum_values = ["True", "False", "Unknown"].map(String::from).into();
                    field.schema = Arc::new(Schema::String { enum_values, is_base64: false });
                }
                field.is_always_present = property.default.is_some();
                omitted::is_builtin_value_field(type_name, name)
            }
            Location::CustomStatus => {
                let allows_zero = property.minimum.is_none_or(|minimum| minimum <= 0.0) && property.r#enum.is_empty();
                allows_zero && !property.nullable && !omitted::is_identifier(name)
            }
            Location::CustomRoot | Location::CustomOther => false,
        };
        field.omitted_value = omitted::get_omitted_value(&field.schema, is_value_field);
        Some(field)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::json;

    use super::*;

    /// Returns the schema of a custom resource that has a field of each type.
    pub(crate) fn create_widget_schema() -> Arc<Schema> {
        let (integer, string) = (json!({"type": "integer"}), json!({"type": "string"}));
        let quantity = json!({"x-kubernetes-int-or-string": true, "pattern": "^[0-9.]+([KMGTPE]i)?$"});
        let create_object = |properties| json!({"type": "object", "properties": properties});
        let condition = create_object(json!({"type": string, "status": string, "observedGeneration": integer}));
        let definition = create_object(json!({
            "spec": create_object(json!({
                "replicas": integer,
                "name": string,
                "key": {"type": "string", "format": "byte"},
                "port": {"x-kubernetes-int-or-string": true},
                "memory": quantity,
                "limits": {"type": "object", "additionalProperties": quantity},
                "labels": {"type": "object", "additionalProperties": string},
                "tags": {"type": "array", "items": string},
                "selfSigned": {"type": "object"},
                "config": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
            })),
            "status": create_object(json!({
                "readyReplicas": integer,
                "exitCode": integer,
                "observedGeneration": integer,
                "ready": {"type": "boolean"},
                "phase": {"type": "string", "enum": ["Pending", "Running"]},
                "conditions": {"type": "array", "items": condition},
            })),
        }));
        serde_json::from_value::<Definition>(definition).unwrap().convert_custom_resource(Arc::default())
    }

    #[test]
    fn builtin_pointer_fields_have_no_omitted_value_and_recursion_terminates() {
        let name = "io.k8s.api.apps.v1.DeploymentStatus";
        let document = json!({"components": {"schemas": {"Time": {"type": "integer"}, name: {
            "type": "object",
            "x-kubernetes-group-version-kind": [{"group": "apps", "version": "v1", "kind": "Test"}],
            "properties": {
                "readyReplicas": {"type": "integer"},
                "terminatingReplicas": {"type": "integer"},
                "time": {"allOf": [{"$ref": "#/components/schemas/Time"}]},
                "child": {"allOf": [{"$ref": format!("#/components/schemas/{name}")}]},
            },
        }}}});
        let schemas = serde_json::from_value::<Document>(document).unwrap().convert_kinds("apps/v1");
        let get_field = |name| schemas.by_kind["Test"].get_field(name).unwrap();
        assert_eq!(get_field("readyReplicas").omitted_value, Some(json!(0)));
        assert_eq!(get_field("terminatingReplicas").omitted_value, None);
        assert_eq!(*get_field("time").schema, Schema::Integer);
        assert_eq!(*get_field("child").schema, Schema::Any);
    }
}
