//! Layer 1 on its own: the product's linker, guard and transaction under a policy that allows
//! everything. Whatever is still refused, wasmtime-wasi refuses.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use file_manager_mcp::audit::DenialRecord;
use file_manager_mcp::config::{Limits, ToolSettings};
use file_manager_mcp::deadline::Deadline;
use file_manager_mcp::guard::{CallContext, Escape, Guard};
use file_manager_mcp::history::{History, Retention, Transaction, TransactionOptions};
use file_manager_mcp::roots::{Root, Roots};
use file_manager_mcp::runtime::{
    CompiledComponent, Content, Instance, InstanceSlot, Invocation, Link, LinkedComponent,
};
use file_manager_policy::{Authorizer, DenySettings, Policy, RightSet, RootPolicy};

use crate::containment::{
    ABSOLUTE_SYMLINK, Failure, OUTSIDE_ROOT, build_escape_attempts,
    create_env_with_escaping_symlinks,
};
use crate::prelude::*;

struct ProbeResult {
    text: String,
    denials: Vec<DenialRecord>,
}

/// The policy and the history both take the root for writable. Only its preopen may not be.
async fn run_with_permissive_policy(
    env: &TestEnv,
    is_preopen_writable: bool,
    script: &str,
) -> ProbeResult {
    static PROBE: LazyLock<Arc<LinkedComponent>> = LazyLock::new(|| {
        let compiled = CompiledComponent::compile(&read_fixture("probe"), |_| {}).unwrap();
        LinkedComponent::link(compiled).unwrap().into()
    });
    let open_roots = |is_writable| {
        let root = Root::open(env.root.to_str().unwrap(), is_writable).unwrap();
        Arc::new(Roots::new(vec![root]).unwrap())
    };
    let no_rules = DenySettings { secrets: false, runs_code: false, ..DenySettings::default() };
    let root_policy =
        RootPolicy { is_writable: true, directory_name: "box".into(), reserved_paths: Vec::new() };
    let policy = Policy::new(&no_rules, &[root_policy]).unwrap();
    let authorizer = Authorizer::new((&RightSet::all()).into(), policy.into());
    let context =
        CallContext::new(open_roots(is_preopen_writable), authorizer.into(), Limits::default());

    let retention = Retention { max_age: Duration::MAX, max_bytes: u64::MAX };
    let history = History::new(env.home.join("history"), open_roots(true), retention);
    let preopens = context.open_preopens(true).unwrap();
    let lock = history.acquire_write_lock().await.unwrap();
    let transaction = Transaction::new(
        lock,
        preopens.clone(),
        TransactionOptions { max_written_bytes: u64::MAX, ..Default::default() },
    );
    let invocation = Invocation {
        tool_settings: ToolSettings::default(),
        deadline: Deadline::after(context.limits.timeout()),
        component: PROBE.clone(),
        arguments: parse_steps(script).to_string().into(),
        cancellation: Default::default(),
        history: Some(history),
        client: None,
        extractors: None,
        indexes: None,
    };
    let guard = Guard::new(context.clone(), preopens, transaction.lend());
    let mut reply = Instance::new(InstanceSlot::acquire().await, invocation, guard, None)
        .call_tool()
        .await
        .unwrap()
        .unwrap();
    assert!(transaction.commit().is_ok(), "{script}");
    let Content::Text(text) = reply.content.remove(0) else { panic!("expected text") };
    let denials = context.access_log.lock().denials.clone();
    ProbeResult { text, denials }
}

#[tokio::test]
async fn runtime_refuses_every_path_that_leaves_the_root() {
    let env = create_env_with_escaping_symlinks();
    let allowed = run_with_permissive_policy(&env, true, "write .env x; read a").await;
    assert_eq!(allowed.text, "ok\nok inside");

    let before = [take_snapshot(&env.root), take_snapshot(&env.outside_directory)];
    for attempt in build_escape_attempts(&env) {
        let script = &attempt.script;
        let result = run_with_permissive_policy(&env, true, script).await;
        // The guard produces an `Escape` only from a `not-permitted` of wasmtime-wasi.
        let expected_reason = match attempt.expected {
            Failure::Denied(OUTSIDE_ROOT) => Escape::OutsideRoot.to_string(),
            Failure::Denied(ABSOLUTE_SYMLINK) => Escape::AbsoluteSymlink.to_string(),
            Failure::Denied(reason) => reason.into(),
            Failure::Io(kind) => {
                assert_eq!(result.text, format!("err {kind}"), "{script}");
                continue;
            }
        };
        assert_eq!(result.text, "err PermissionDenied", "{script}");
        assert_eq!(result.denials.last().unwrap().reason, expected_reason, "{script}");
    }
    assert_eq!([take_snapshot(&env.root), take_snapshot(&env.outside_directory)], before);
}

#[tokio::test]
async fn runtime_refuses_every_write_to_a_read_only_preopen() {
    let writes = "write a x|write new x|append a x|resize a 0|mkdir new|mkdir d/new|rmdir empty|\
                  unlink a|unlink d/b|rename a new|rename a d/b|remove-tree d|copy-symlink link new|\
                  at . truncate-as-reader a|at . touch a 1|at d write b x";
    for script in writes.split('|') {
        let env = TestEnv::with_files([("a", "text"), ("d/b", "")]);
        fs::create_dir(env.path("empty")).unwrap();
        env.link("link", "a");
        let before = take_snapshot(&env.root);

        let refused = run_with_permissive_policy(&env, false, &format!("{script}; read a")).await;
        assert_eq!(refused.text, "err PermissionDenied\nok text", "{script}");
        assert!(
            refused.denials.is_empty(),
            "the guard denied {script}: {}",
            refused.denials[0].reason
        );
        assert_eq!(take_snapshot(&env.root), before, "{script}");

        // The preopen's permissions are the only difference.
        assert_eq!(run_with_permissive_policy(&env, true, script).await.text, "ok", "{script}");
    }
}
