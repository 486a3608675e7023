//! Installing, granting, disabling and inspecting drop-in extractors.

use crate::prelude::*;

const NO_EXTRACTOR: &str = "err no extractor handles its format";

/// Returns the probe extractor, which also declares `extension`.
fn build_extractor(extension: &str) -> Vec<u8> {
    let mut wasm = read_fixture("probe-extractor");
    let start = memchr::memmem::find(&wasm, b"probe-extension0").unwrap();
    wasm[start..][..16].copy_from_slice(format!("{extension:16}").as_bytes());
    wasm
}

#[test]
fn drop_in_extractor_needs_revocable_grant_pinned_to_digest() {
    let env = TestEnv::with_files([("a.probe", "echo text")]);
    env.install_plugin_file("probe-extractor", read_fixture("probe-extractor"));
    let mut client = env.serve_probe();
    assert_eq!(client.probe("extract text a.probe"), NO_EXTRACTOR);
    let report = env.run(["inspect"]).expect_success();
    assert_contains!(report, "Run: file-manager-mcp grant probe-extractor");
    let error = env.run(["grant", "probe-extractor", "--yes", "--path", "a"]).expect_failure();
    assert_contains!(error, "has no rights");

    let output = env.run(["grant", "probe-extractor", "--yes"]).expect_success();
    assert_contains!(output, "document     .probe,", r#""signed" at byte 5"#);
    wait_until("the grant", || client.probe("extract text a.probe") == "ok text");
    env.run(["revoke", "probe-extractor"]).expect_success();
    assert_eq!(client.probe("extract text a.probe"), NO_EXTRACTOR);

    env.run(["grant", "probe-extractor", "--yes"]).expect_success();
    env.install_plugin_file("probe-extractor", build_extractor("txt"));
    let details = env.run(["inspect", "probe-extractor"]).expect_success();
    assert_contains!(details, "changed since it was granted");
    assert_eq!(env.serve().probe("extract text a.probe"), NO_EXTRACTOR);
}

#[test]
fn config_disables_extractor() {
    let env = TestEnv::with_files([("a.probe", "echo text")]);
    env.configure("[extractors.probe-extractor]\nenabled = false\n[extractors.missing]");
    assert_eq!(env.serve_probe_extractor().probe("extract text a.probe"), NO_EXTRACTOR);
    let report = env.run(["inspect"]).expect_success();
    assert_contains!(report, "probe-extractor.wasm (disabled)", "no such extractor");
}

#[test]
fn longest_extension_and_then_signature_select_format() {
    let env = TestEnv::with_files([("unnamed", "echo signed"), ("plain", "echo text")]);
    let mut client = env.serve_probe_extractor();
    for (name, head, expected) in [
        ("a.b.PROBE", "-", "Some(FormatKind::Document)"),
        ("a.stream.probe", "12345signed", "Some(FormatKind::Compressed)"),
        ("a.unknown", "12345signed", "Some(FormatKind::Document)"),
        ("probe", "12345sign", "None"),
    ] {
        assert_eq!(
            client.probe(&format!("extract format {name} {head}")),
            format!("ok {expected}")
        );
    }
    assert_eq!(client.probe("extract text unnamed"), "ok signed");
    assert_eq!(client.probe("extract text plain"), NO_EXTRACTOR);
}

#[test]
fn inspect_shows_formats_and_imports() {
    let env = TestEnv::new();
    env.install("probe-extractor");
    let extractor = env.inspect_json("probe-extractor");
    assert_eq!(extractor["offered"], true);
    assert_eq!(
        extractor["formats"][0]["signatures"],
        json!([{ "offset": 5, "hex": "7369676e6564" }])
    );
    assert_eq!(extractor["formats"][1]["kind"], "compressed");
    let report: Value =
        serde_json::from_str(&env.run(["inspect", "--json"]).expect_success()).unwrap();
    assert!(report["extractors"].as_array().unwrap().contains(&extractor));

    let details = env.run(["inspect", "probe-extractor"]).expect_success();
    let is_denied = |package| {
        details.lines().any(|line| line.contains(package) && line.ends_with("(imported, denied)"))
    };
    assert!(is_denied("wasi:filesystem/") && is_denied("wasi:sockets/"), "{details}");
}

#[test]
fn invalid_extractor_is_skipped_with_actionable_error() {
    let build_with_import = |import: &str| {
        let export =
            r#"(instance $i) (export "file-manager:extractor/extractor@0.1.0" (instance $i))"#;
        wat::parse_str(format!("(component {import} {export})")).unwrap()
    };
    let budget_import = r#"(import "file-manager:tool/budget@0.1.0"
        (instance (export "bytes-left" (func (result u64)))))"#;
    let env = TestEnv::new();
    env.install("probe-extractor");
    for (wasm, expected_error) in [
        (build_with_import(budget_import), "an extractor can import only"),
        (build_with_import(""), "`extractor-plugin` world"),
        (build_extractor(".PDF"), r#"its extension ".PDF" is not lower-case"#),
        (build_extractor("txt"), "taken by probe-extractor.wasm"),
        (build_probe(json!({ "name": "probe-extractor" })), "taken by probe-extractor.wasm"),
    ] {
        env.install_plugin_file("other", wasm);
        assert_contains!(
            env.run(["inspect"]).expect_success(),
            "other.wasm is not loaded",
            expected_error
        );
    }
}

#[test]
fn example_and_template_extract_their_formats() {
    let env = TestEnv::with_files([
        ("a.srt", "1\r\n00:00:01,000 --> 00:00:02,000\r\nHello,\r\nworld\r\n\r\n"),
        ("a.pairs", "size=large"),
    ]);
    env.install("subtitles-extractor");
    env.install("new-extractor");
    let mut client = env.serve_probe();
    assert_eq!(client.probe("extract text a.srt"), "ok - 00:00:01,000 Hello, world\n");
    assert_contains!(client.probe("extract text a.pairs"), "| size | large |");

    let error = env.run(["new", "x", "--kind", "extractor", "--lang", "js"]).expect_failure();
    assert_contains!(error, "only for --lang rust");
    assert!(!env.temp_directory.join("x").exists());
}
