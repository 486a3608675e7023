//! The components that `make fixtures` builds, and helpers that install and call them.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Caller, Client, TestEnv, get_repository_path};

pub fn get_fixture_path(name: &str) -> PathBuf {
    let path = get_repository_path().join("target/fixtures").join(format!("{name}.wasm"));
    assert!(path.exists(), "{} is missing; run `make fixtures`", path.display());
    path
}

pub fn read_fixture(name: &str) -> Vec<u8> {
    fs::read(get_fixture_path(name)).unwrap()
}

pub fn compute_sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Returns the probe with `settings` patched in. `probe/src/lib.rs` documents the keys.
pub fn build_probe(settings: Value) -> Vec<u8> {
    let mut wasm = read_fixture("probe");
    let start = memchr::memmem::find(&wasm, br#"{"probe-settings":0}"#).unwrap();
    let settings = format!("{:20}", settings.to_string());
    wasm[start..start + settings.len()].copy_from_slice(settings.as_bytes());
    wasm
}

impl TestEnv {
    /// Atomically writes `NAME.wasm` to the plugin directory, without granting any right.
    pub fn install_plugin_file(&self, name: &str, wasm: impl AsRef<[u8]>) {
        let staged = self.temp_directory.join(name);
        fs::write(&staged, wasm).unwrap();
        fs::rename(staged, self.get_plugin_path(name)).unwrap();
    }

    pub fn get_plugin_path(&self, name: &str) -> PathBuf {
        self.home.join("plugins").join(format!("{name}.wasm"))
    }

    pub fn inspect_json(&self, name_or_path: &str) -> Value {
        serde_json::from_str(&self.run(["inspect", name_or_path, "--json"]).expect_success())
            .unwrap()
    }

    /// Returns the cache entry with the machine code of the tool or extractor `name`.
    pub fn find_machine_code(&self, name: &str) -> Option<PathBuf> {
        let digest = self.inspect_json(name)["sha256"].as_str().unwrap().to_owned();
        let file_name = format!("{digest}-{}.cwasm", env!("CARGO_PKG_VERSION"));
        Some(self.home.join("cache").join(file_name)).filter(|path| path.exists())
    }

    /// Installs the probe and the probe extractor, and starts a server.
    pub fn serve_probe_extractor(&self) -> Client {
        self.install("probe-extractor");
        self.serve_probe()
    }

    /// Installs a fixture and grants all the rights that it requests.
    pub fn install(&self, name: &str) {
        self.install_plugin_file(name, read_fixture(name));
        self.run(["grant", name, "--yes"]).expect_success();
    }

    /// Starts a server with the probe, which has every right that the config allows.
    pub fn serve_probe(&self) -> Client {
        self.install("probe");
        self.serve()
    }
}

/// Builds the probe's arguments from a script such as `write a.txt text; read a.txt`.
pub fn parse_steps(script: &str) -> Value {
    let split_words = |step: &str| step.split_whitespace().map(String::from).collect::<Vec<_>>();
    json!({ "steps": script.split(';').map(split_words).collect::<Vec<_>>() })
}

impl Client {
    /// Runs `script` and returns one line per step: `ok …` or `err KIND`.
    #[track_caller]
    pub fn probe(&mut self, script: &str) -> String {
        self.call_ok("probe", parse_steps(script))
    }

    /// Asserts that the single step in `script` fails with `PermissionDenied`, and that the host
    /// reports a denial that contains `reason`.
    #[track_caller]
    pub fn assert_denied(&mut self, script: &str, reason: &str) {
        let reply = self.call("probe", parse_steps(script));
        assert_eq!(reply.text, "err PermissionDenied", "{script}");
        let notices = reply.notices;
        assert!(notices.contains(reason), "{script}: expected {reason:?} in {notices:?}");
    }
}
