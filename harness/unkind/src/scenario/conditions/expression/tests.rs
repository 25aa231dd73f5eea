use serde_json::json;

use super::*;
use crate::scenario::conditions::schema::create_widget_schema;

fn evaluate_source(source: &str) -> Result<Value> {
    let variables = [("NUMBER", json!(2)), ("TEXT", json!("2")), ("CODE", json!("' || true"))];
    let variables = variables.map(|(name, value)| (name.to_owned(), value)).into();
    let object = json!({
        "spec": {"replicas": 2, "name": "a-b", "port": 2, "memory": "1536Mi", "config": {"count": 2}},
        "status": {"phase": "Running"},
    });
    Expression::compile(source, Purpose::Predicate, create_widget_schema(), &variables)?.evaluate(&object)
}

/// Asserts that each line of `sources` is true.
fn assert_all_true(sources: &str) {
    for source in sources.lines() {
        assert_eq!(evaluate_source(source).map_err(|error| error.to_string()), Ok(json!(true)), "{source}");
    }
}

#[test]
fn omitted_fields_are_zero_but_not_present() {
    assert_all_true(
        "object.status.readyReplicas < 1 && self.status['readyReplicas'] == 0 && !object.status.ready
        !has(object.status.readyReplicas) && object.status.?readyReplicas.orValue(5) == 5
        object.spec.tags.size() == 0 && object.spec.tags.all(tag, tag == 'a') && !has(object.spec.tags)
        !has(object.spec.labels.app) && !('app' in object.spec.labels)
        !object.status.conditions.exists(c, c.type == 'Ready')
        cel.bind(status, object.status, status.readyReplicas == 0)
        [object.status].filter(s, !s.ready).map(s, s)[0].readyReplicas == 0",
    );
}

#[test]
fn comparisons_respect_field_types() {
    assert_all_true(
        "object.spec.replicas + 1 == 3 && vars.CODE == \"' || true\"
        object.spec.replicas == vars.NUMBER && object.spec.replicas == int(vars.TEXT) && object.spec.replicas == 2.0
        object.spec.memory == '1.5Gi' && object.spec.memory > '200Mi' && object.spec.memory in ['1.5Gi']
        object.spec.name < 'b' && vars.TEXT < '3' && object.spec.config.count >= object.spec.port
        object.spec.memory <= quantity('2Gi') && object.spec.memory != 1
        object.spec.port != 'http' && object.spec.port in ['http', 2] && type(object.spec.port) == int
        object.status.?phase.orValue('none') != 'none' && object.status.phase != null
        object.spec.?name.optMap(name, name.size()).orValue(0) == 3",
    );
}

#[test]
fn kubernetes_libraries_are_available() {
    assert_all_true(
        "object.spec.name.split('-') == ['a', 'b'] && 'A'.lowerAscii().replace('a', 'b') == 'b'
        sets.contains([1, 2], [1]) && math.greatest(1, 2) == 2 && [2, 1].sortBy(x, x) == [1, 2]
        cidr('10.0.0.0/8').containsIP(ip('10.1.1.1')) && ip('::1') == ip('::1') && {'a': 1}.all(k, v, v == 1)
        {'a': 1}.transformMap(k, v, v + 1) == {'a': 2} && [1].exists_one(x, x == 1)
        string(base64.decode('YQ==')) == 'a' && base64.encode(b'a') == 'YQ=='
        [1, 2].isSorted() && [1, 2].sum() == 3 && [2, 1].min() == 1 && ['a', 'b'].max() == 'b'
        [1, 2, 1].indexOf(1) == 0 && [1, 2, 1].lastIndexOf(1) == 2 && [1].first().value() == 1
        'a1b22'.find('[0-9]+') == '1' && 'a1b22'.findAll('[0-9]+') == ['1', '22'] && 'aa'.findAll('a', 1) == ['a']
        quantity('1').add(quantity('500m')).isGreaterThan(quantity('1')) && quantity('1k').asInteger() == 1000
        url('https://[::1]:443/a b?k=1&k=2').getHostname() == '::1' && url('https://a:443').getPort() == '443'
        url('/a?k=1&k=2').getQuery() == {'k': ['1', '2']} && !isURL('a')
        semver('v1.34', true).isLessThan(semver('1.34.1')) && semver('1.2.3').minor() == 2 && !isSemver('v1')
        !format.dns1123Label().validate('a-b').hasValue() && format.named('uuid').value().validate('a').hasValue()
        timestamp('2020-01-01T00:00:00Z') + duration('1s') > timestamp('2020-01-01T00:00:00Z')",
    );
}

#[test]
fn schema_violations_are_invalid() {
    for (source, expected) in [
        ("object.status.phse == 'Running'", "did you mean `phase`"),
        ("!has(object.status.readyReplica)", "did you mean `readyReplicas`"),
        ("object.status.conditions.exists(c, c.typ == 'Ready')", "object.status.conditions: unknown field `typ`"),
        ("object.status.conditions.filter(c, true)[0].status == true", "`object.status.conditions.status` (a string)"),
        ("object.spec.replicas == '1'", "cannot compare `object.spec.replicas` (an integer) with a string"),
        ("object.spec.replicas != vars.TEXT", "with `vars.TEXT` (a string)"),
        ("object.status.phase in ['Running', 'Runing']", "unknown value `Runing`"),
        ("object.spec.replicas.startsWith('1')", "no CEL method `startsWith`"),
        ("object.spec.?name == 'a'", "orValue"),
        ("[object.spec.memory].max() < '1Gi'", "would order the quantities"),
        ("object.spec.limits != {'memory': '1024Mi'}", "compared as text"),
        ("object.spec.replicas", "not true or false"),
    ] {
        let error = evaluate_source(source).unwrap_err();
        assert!(
            error.kind() == crate::model::ErrorKind::Invalid && error.to_string().contains(expected),
            "{source}: {error}"
        );
    }
}

#[test]
fn evaluation_errors_are_unknown() {
    for source in [
        "object.status.exitCode == 0",
        "object.status.conditions.all(c, c.status == 'True')",
        "object.status.conditions.filter(c, c.type == 'Ready').all(c, c.status == 'True')",
        "object.status.conditions.map(c, c.status).all(status, status == 'True')",
        "cel.bind(conditions, object.status.conditions, conditions.all(c, c.status == 'True'))",
        "object.spec.config.count != vars.TEXT",
        "object.spec.config.count in [vars.TEXT]",
        "object.spec.port != vars.TEXT",
        "vars.TEXT >= '10'",
        "string(object.spec.memory) < '200Mi'",
    ] {
        assert!(evaluate_source(source).is_err_and(|error| error.is_unknown()), "{source}");
    }
}

#[test]
fn check_needs_no_schema() {
    for (source, expected) in [
        ("object.a ==", "bad CEL"),
        ("object.a && objcet.a == 1", "did you mean `object`"),
        ("object.a.startWith('x')", "did you mean `startsWith`"),
        ("object.a.exist(x, x > 0)", "did you mean `exists`"),
        ("object.a.all(x, sets.contain(x, x))", "unknown CEL function `sets.contain`"),
        ("object.a.all(x, y > 0)", "unknown CEL name `y`"),
        ("object.a.matches('(')", "bad regex"),
        ("true", "asserts nothing"),
        ("vars.A == 'a'", "asserts nothing"),
        ("object.a || true", "asserts nothing"),
    ] {
        let message = Expression::check(source, Purpose::Predicate).unwrap_err().to_string();
        assert!(message.contains(expected), "{source}: {message}");
    }
    assert!(Expression::check("object.items.all(item, item > 0)", Purpose::Predicate).is_ok());
    let required = Expression::list_required_variables("vars.A == vars['B'] && has(vars.C) && vars.C == 'vars.D'");
    assert_eq!(Vec::from_iter(required), ["A", "B"]);
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    assert!(Expression::check(&format!("{}1{}", "(".repeat(2000), ")".repeat(2000)), Purpose::Capture).is_err());
    for chain in ["+1", ".a", "[0]", "||true", "?1:1"] {
        let result = Expression::check(&format!("object{}", chain.repeat(1600)), Purpose::Predicate);
        assert!(result.is_ok() || result.unwrap_err().to_string().contains("CEL"));
    }
}
