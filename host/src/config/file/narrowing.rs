//! Combines a config with the administrator's, which it can only narrow.
//!
//! The administrator's config, including its defaults, is an upper bound. A key that the narrowing
//! file omits takes the administrator's value.

use std::cmp::{max, min};
use std::path::Path;

use file_manager_policy::GlobList;

use super::{Config, ToolConfig};

/// The narrowing file as it was written, and the keys in it that have no effect.
struct NarrowingFile<'a> {
    table: &'a toml::Table,
    ignored_keys: Vec<String>,
}

impl NarrowingFile<'_> {
    /// Sets `value`, which was parsed from the dotted `key`, to its combination with `bound`.
    fn narrow<T: Clone + PartialEq>(
        &mut self,
        key: &str,
        value: &mut T,
        bound: &T,
        combine: impl FnOnce(T, T) -> T,
    ) {
        if !has_key(self.table, key) {
            value.clone_from(bound);
            return;
        }
        let narrowed = combine(value.clone(), bound.clone());
        if narrowed != *value {
            self.ignored_keys.push(key.into());
        }
        *value = narrowed;
    }

    fn narrow_tool(&mut self, name: &str, tool: &mut ToolConfig, bound: &ToolConfig) {
        let format_key = |key| format!("tools.{name}.{key}");
        self.narrow(&format_key("enabled"), &mut tool.enabled, &bound.enabled, narrow_enabled);
        let key = format_key("allow_composed_schema");
        self.narrow(&key, &mut tool.allow_composed_schema, &bound.allow_composed_schema, min);
        // The host cannot tell which of a tool's own settings are narrower.
        if bound.settings.is_set() {
            let key = format_key("settings");
            self.narrow(&key, &mut tool.settings, &bound.settings, |_, bound| bound);
        }
    }
}

impl Config {
    /// Restricts this config, which was parsed from `table` in `file`, to the administrator's `bound`.
    pub(in crate::config) fn narrow_to(&mut self, bound: Self, table: &toml::Table, file: &Path) {
        // Exhaustive, so that a new table cannot be added without a rule.
        let Self {
            deny,
            history,
            audit,
            http,
            documents,
            index,
            confinement,
            extractors,
            tools,
            plugins,
            admin_files,
            ignored_values,
            version: _,
            limits: _,
            upper_bound: _,
        } = &bound;
        let mut own = NarrowingFile { table, ignored_keys: Vec::new() };

        own.narrow("deny.secrets", &mut self.deny.secrets, &deny.secrets, max);
        own.narrow("deny.runs_code", &mut self.deny.runs_code, &deny.runs_code, max);
        let intersect_globs = |value: GlobList, bound| value.intersect(&bound);
        own.narrow("deny.allow", &mut self.deny.allow, &deny.allow, intersect_globs);
        self.deny.rules.splice(..0, deny.rules.iter().cloned());

        own.narrow("history.days", &mut self.history.days, &history.days, max);
        own.narrow("history.size_mib", &mut self.history.size_mib, &history.size_mib, max);
        own.narrow("audit.enabled", &mut self.audit.enabled, &audit.enabled, max);
        own.narrow("audit.size_mib", &mut self.audit.size_mib, &audit.size_mib, max);
        own.narrow("audit.days", &mut self.audit.days, &audit.days, |days, bound| {
            Some(max(days?, bound?))
        });
        own.narrow("documents.cache_mib", &mut self.documents.cache_mib, &documents.cache_mib, min);
        own.narrow("index.enabled", &mut self.index.enabled, &index.enabled, min);
        let landlock = &mut self.confinement.landlock;
        own.narrow("confinement.landlock", landlock, &confinement.landlock, max);

        let hosts = &mut self.http.allowed_hosts;
        own.narrow("http.allowed_hosts", hosts, &http.allowed_hosts, intersect_lists);
        let origins = &mut self.http.allowed_origins;
        own.narrow("http.allowed_origins", origins, &http.allowed_origins, intersect_lists);

        let require_grant = &mut self.plugins.require_grant;
        own.narrow("plugins.require_grant", require_grant, &plugins.require_grant, max);
        let digests = &mut self.plugins.allowed_sha256;
        own.narrow("plugins.allowed_sha256", digests, &plugins.allowed_sha256, |digests, bound| {
            match (digests, bound) {
                (Some(digests), Some(bound)) => Some(&digests & &bound),
                (digests, bound) => digests.or(bound),
            }
        });

        for (name, extractor) in extractors {
            let enabled = &mut self.extractors.entry(name.clone()).or_default().enabled;
            let key = format!("extractors.{name}.enabled");
            own.narrow(&key, enabled, &extractor.enabled, narrow_enabled);
        }
        for name in tools.keys() {
            self.tools.entry(name.clone()).or_default();
        }
        for (name, tool) in &mut self.tools {
            own.narrow_tool(name, tool, tools.get(name).unwrap_or(&ToolConfig::default()));
        }

        self.admin_files.clone_from(admin_files);
        self.ignored_values.clone_from(ignored_values);
        // Rights and limits are combined with the upper bound when a tool is looked up.
        self.upper_bound = Some(bound.into());
        for key in own.ignored_keys.into_iter().chain(self.list_capped_limits(table)) {
            self.ignored_values.push(format!(
                "`{key}` in {} is overridden where it widens the administrator's config.",
                file.display()
            ));
        }
    }

    /// Returns the keys of the `limits` tables in `table` that exceed the upper bound.
    fn list_capped_limits(&self, table: &toml::Table) -> Vec<String> {
        let tools = self.tools.keys().map(|name| (format!("tools.{name}.limits"), Some(&**name)));
        let mut keys = Vec::new();
        for (key, tool_name) in tools.chain([("limits".into(), None)]) {
            let (requested, effective) = self.compute_limits(tool_name);
            if requested != effective && has_key(table, &key) {
                keys.push(key);
            }
        }
        keys
    }
}

/// No valid tool name contains a dot, so the dots in `key` are all separators.
fn has_key(table: &toml::Table, key: &str) -> bool {
    match key.split_once('.') {
        Some((name, suffix)) => {
            let inner = table.get(name).and_then(toml::Value::as_table);
            inner.is_some_and(|inner| has_key(inner, suffix))
        }
        None => table.contains_key(key),
    }
}

fn narrow_enabled(enabled: Option<bool>, bound: Option<bool>) -> Option<bool> {
    if bound == Some(false) { bound } else { enabled }
}

fn intersect_lists(mut items: Vec<String>, bound: Vec<String>) -> Vec<String> {
    items.retain(|item| bound.contains(item));
    items
}
