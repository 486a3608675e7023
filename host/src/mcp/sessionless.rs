//! The clients of HTTP requests that have no session. Requests with one `clientInfo.name` count as
//! one client.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::history::Client;
use crate::text;

const MAX_CLIENT_COUNT: usize = 1000;
const MAX_NAME_BYTES: usize = 200;

pub(super) fn get_sessionless_client(name: &str) -> Arc<Client> {
    /// Most recently used first.
    static CLIENTS: Mutex<VecDeque<(String, Arc<Client>)>> = Mutex::new(VecDeque::new());
    let name = text::truncate(name, MAX_NAME_BYTES);
    let mut clients = CLIENTS.lock();
    let index = clients.iter().position(|(known_name, _)| *known_name == name);
    let known = index.and_then(|index| clients.remove(index));
    let client = known.map_or_else(|| Client::new(&name, "http"), |(_, client)| client);
    clients.truncate(MAX_CLIENT_COUNT - 1);
    clients.push_front((name.into(), client.clone()));
    client
}
