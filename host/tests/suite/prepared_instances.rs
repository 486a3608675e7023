//! An instance that was created before its call behaves like one that was created for it.

use crate::prelude::*;

/// Requests `create`. Its start function stores the write budget, which is 0 outside a call, and its
/// `call` traps if that is 0.
const EAGER_TOOL: &str = r#"(component
  (import "file-manager:tool/budget@0.1.0" (instance $budget (export "bytes-left" (func (result u64)))))
  (core func $bytes_left (canon lower (func $budget "bytes-left")))
  (core module $module
    (import "host" "bytes-left" (func $bytes_left (result i64)))
    (memory (export "memory") 1)
    (global $budget (mut i64) (i64.const 0))
    (data (i32.const 0) "eager**{\"type\":\"object\"}")
    ;; The manifest, its need, and the paths of that.
    (data (i32.const 32) "\00\00\00\00\05\00\00\00" "\00\00\00\00\05\00\00\00" "\00\00\00\00\05\00\00\00"
      "\07\00\00\00\11\00\00\00" "\00\00\00\00\00\00\00\00\00\00\00\00" "\54\00\00\00\01\00\00\00"
      "\02\00\00\00\60\00\00\00\01\00\00\00" "\05\00\00\00\02\00\00\00")
    (func $start (global.set $budget (call $bytes_left)))
    (start $start)
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1024))
    (func (export "describe") (result i32) (i32.const 32))
    (func (export "call") (param i32 i32) (result i32)
      (if (i64.eqz (global.get $budget)) (then unreachable))
      (i32.const 512)))
  (core instance $core (instantiate $module (with "host" (instance (export "bytes-left" (func $bytes_left))))))
  (alias core export $core "memory" (core memory $memory))
  (type $right (enum "list" "read" "create" "modify" "move" "delete" "undo"))
  (type $need (record (field "right" $right) (field "paths" (list string))))
  (type $manifest (record (field "name" string) (field "version" string) (field "description" string)
    (field "input-schema" string) (field "output-schema" (option string)) (field "needs" (list $need))))
  (type $media (record (field "mime-type" string) (field "data" (list u8))))
  (type $content (variant (case "text" string) (case "media" $media)))
  (type $reply (record (field "content" (list $content)) (field "structured" (option string))))
  (func $describe (result $manifest) (canon lift (core func $core "describe") (memory $memory)))
  (func $call (param "arguments" string) (result (result $reply (error string)))
    (canon lift (core func $core "call") (memory $memory) (realloc (core func $core "realloc"))))
  (instance $tool
    (export "right" (type $right)) (export "need" (type $need)) (export "manifest" (type $manifest))
    (export "media" (type $media)) (export "content" (type $content)) (export "reply" (type $reply))
    (export "describe" (func $describe)) (export "call" (func $call)))
  (export "file-manager:tool/tool@0.1.0" (instance $tool)))"#;

#[test]
fn start_function_that_calls_host_runs_within_each_call() {
    let env = TestEnv::new();
    env.install_plugin_file("eager", wat::parse_str(EAGER_TOOL).unwrap());
    env.run(["grant", "eager", "--yes"]).expect_success();
    let mut client = env.serve();
    for _ in 0..5 {
        client.call_ok("eager", json!({}));
    }
}

#[test]
fn changed_limit_applies_to_next_call() {
    let env = TestEnv::new();
    let mut client = env.serve_probe();
    for memory_mib in [8, 16, 8] {
        env.configure(&format!("[limits]\nmemory_mib = {memory_mib}"));
        assert_contains!(
            client.call_err("probe", parse_steps("allocate")),
            format!(" {memory_mib} MiB")
        );
    }
}
