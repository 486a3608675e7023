//! The `workers` interface: runs a tool's jobs on other cores.

use crate::runtime::bindings::workers;
use crate::runtime::state::StoreState;

impl workers::Host for StoreState {
    fn count(&mut self) -> u32 {
        self.workers.get_or_spawn().worker_count()
    }

    /// Traps if too many jobs are pending.
    fn start(&mut self, job: Vec<u8>) -> wasmtime::Result<u32> {
        Ok(self.workers.get_or_spawn().submit_job(job)?)
    }

    async fn finish(&mut self) -> Result<(u32, Vec<u8>), String> {
        match self.workers.get_or_spawn().collect_result().await {
            Ok(result) => Ok((result.id, result.payload)),
            Err(error) => Err(error.to_string()),
        }
    }
}
