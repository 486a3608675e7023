//! An extractor's component combined with the settings.

use std::sync::Arc;

use file_manager_policy::PendingReason;
use futures::FutureExt;

use super::component::ExtractorComponent;
use super::tool::ToolStatus;
use crate::config::Settings;
use crate::runtime::AvailableExtractor;

#[derive(Clone)]
pub struct Extractor {
    pub component: Arc<ExtractorComponent>,
    pub status: ToolStatus,
}

impl Extractor {
    pub(super) fn new(component: Arc<ExtractorComponent>, settings: &Settings) -> Self {
        Self { status: get_status(&component, settings), component }
    }

    pub fn name(&self) -> &str {
        &self.component.manifest.name
    }

    pub fn is_enabled(&self) -> bool {
        self.status == ToolStatus::Enabled
    }

    pub(super) fn to_available(&self) -> Arc<AvailableExtractor> {
        let component = self.component.clone();
        let load = move || {
            let component = component.clone();
            async move { component.get_or_load().await.map_err(|error| error.to_string()) }.boxed()
        };
        Arc::new(AvailableExtractor {
            name: self.name().into(),
            digest: self.component.digest.clone(),
            formats: self.component.manifest.formats.clone(),
            is_built_in: self.component.is_built_in(),
            load: Box::new(load),
        })
    }
}

fn get_status(component: &ExtractorComponent, settings: &Settings) -> ToolStatus {
    let name = &component.manifest.name;
    if !component.is_allowed_by(&settings.config) {
        return ToolStatus::DigestNotAllowed;
    }
    if !settings.config.is_extractor_enabled(name) {
        return ToolStatus::Disabled;
    }
    if component.is_built_in() {
        return ToolStatus::Enabled;
    }
    let pending_reason = match &settings.grants {
        Some(grants) => {
            let manifest = component.manifest.to_pinned_json().to_string();
            grants.check_extractor(name, &component.digest, &manifest)
        }
        None => Some(PendingReason::GrantsUnreadable),
    };
    pending_reason.map_or(ToolStatus::Enabled, |reason| ToolStatus::PendingGrant { reason })
}
