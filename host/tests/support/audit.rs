//! Reads the audit log through the `audit` command.

use serde_json::Value;

use super::{TestEnv, run_command};

impl TestEnv {
    /// Returns the records that `audit --json` prints with the options in `filters`.
    #[track_caller]
    pub fn query_audit_log(&self, filters: &[&str]) -> Vec<Value> {
        let lines =
            run_command(self.command().args(["audit", "--json"]).args(filters)).expect_success();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Returns the records of calls, without those of events such as a grant.
    #[track_caller]
    pub fn list_audited_calls(&self) -> Vec<Value> {
        let mut records = self.query_audit_log(&[]);
        records.retain(|record| record.get("event").is_none());
        records
    }
}
