//! The `settings` interface: the tool's table in `config.toml`, the page size and the user's region.

use std::sync::LazyLock;

use crate::runtime::bindings::settings;
use crate::runtime::state::StoreState;

impl settings::Host for StoreState {
    fn get_json(&mut self) -> String {
        self.tool_settings.as_json().into()
    }

    fn get_page_bytes(&mut self) -> u32 {
        self.guard.context().limits.max_page_bytes
    }

    fn get_region(&mut self) -> Option<String> {
        static REGION: LazyLock<Option<String>> =
            LazyLock::new(|| parse_region(&sys_locale::get_locale()?));
        REGION.clone()
    }
}

/// Returns the two-letter region of a BCP 47 `language_tag`, such as `TW` for `zh-Hant-TW`.
fn parse_region(language_tag: &str) -> Option<String> {
    let is_region =
        |subtag: &&str| subtag.len() == 2 && subtag.bytes().all(|byte| byte.is_ascii_uppercase());
    language_tag.split('-').skip(1).find(is_region).map(String::from)
}
