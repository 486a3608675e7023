//! Checks the manual against the binary.

use std::fmt::Write;

use crate::prelude::*;

const START_MARKER: &str = "<!-- From the manifests: BLESS=1 make suite ONLY=docs -->\n";
const END_MARKER: &str = "<!-- End of the manifests -->";

fn read_document(name: &str) -> String {
    fs::read_to_string(get_repository_path().join(name)).unwrap()
}

fn read_template_without_tests(name: &str) -> String {
    let template = read_document(&format!("host/templates/rust/{name}"));
    template.split_once("\n#[cfg(test)]").unwrap().0.into()
}

fn format_rights(granted: &Value) -> String {
    let mut rights = Vec::new();
    for (right, scope) in granted.as_object().unwrap() {
        rights.push(match scope.as_str() {
            Some("**") | None => right.clone(),
            Some(scope) => format!("{right} (`{scope}`)"),
        });
    }
    rights.join(", ")
}

fn write_argument_rows(text: &mut String, prefix: &str, schema: &Value) {
    for (name, property) in schema["properties"].as_object().unwrap() {
        let is_required =
            schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let type_name = match property["enum"].as_array() {
            Some(choices) => choices.iter().map(Value::to_string).collect::<Vec<_>>().join(", "),
            None => property["type"].as_str().unwrap().into(),
        };
        let description = property["description"].as_str().unwrap().replace('*', "\\*");
        let required = if is_required { ", required" } else { "" };
        writeln!(text, "| `{prefix}{name}` | {type_name}{required} | {description} |").unwrap();
        if property["items"]["type"] == "object" {
            write_argument_rows(text, &format!("{name}[]."), &property["items"]);
        }
    }
}

#[test]
fn tool_reference_matches_manifests() {
    let report: Value =
        serde_json::from_str(&TestEnv::new().run(["inspect", "--json"]).expect_success()).unwrap();
    let mut reference = String::new();
    for tool in report["tools"].as_array().unwrap() {
        let name = tool["name"].as_str().unwrap();
        let description = tool["description"].as_str().unwrap();
        let rights = format_rights(&tool["granted"]);
        write!(reference, "\n### {name}\n\n{description}\n\nRights: {rights}\n\n").unwrap();
        reference += "| Argument | Type | Meaning |\n|---|---|---|\n";
        write_argument_rows(&mut reference, "", &tool["input_schema"]);
    }
    let page = read_document("docs/tools.md");
    let head = page.split_once(START_MARKER).unwrap().0;
    let tail = page.split_once(END_MARKER).unwrap().1;
    let expected = format!("{head}{START_MARKER}{reference}\n{END_MARKER}{tail}");
    if std::env::var_os("BLESS").is_some() {
        fs::write(get_repository_path().join("docs/tools.md"), &expected).unwrap();
    }
    assert!(
        read_document("docs/tools.md") == expected,
        "docs/tools.md is out of date; run `BLESS=1 make suite ONLY=docs`"
    );
}

#[test]
fn documented_configs_are_valid() {
    let env = TestEnv::new();
    let page = read_document("docs/configuration.md");
    let configs: Vec<_> = page.split("```toml\n").skip(1).collect();
    assert!(!configs.is_empty());
    for config in configs {
        env.configure(config.split_once("```").unwrap().0);
        env.run(["inspect"]).expect_success();
    }
}

#[test]
fn documented_first_tool_equals_template_of_at_most_15_lines() {
    let template = read_template_without_tests("lib.rs");
    assert!(template.lines().count() <= 15);
    assert_contains!(read_document("docs/plugins.md"), template);
}

#[test]
fn documented_extractor_equals_template() {
    let template = read_template_without_tests("extractor.rs");
    assert_contains!(read_document("docs/extractors.md"), template);
}
