//! The substitutes for systems without Landlock, where no process is confined.

use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Result, bail};

use super::{LandlockStatus, Request};
use crate::config::Directories;
use crate::roots::Roots;

pub type Connection = tokio::io::Empty;

pub enum Channel {}

impl Channel {
    pub fn connect(&self) -> io::Result<Connection> {
        match *self {}
    }
}

pub async fn accept_connection() -> io::Result<Option<Connection>> {
    Err(ErrorKind::Unsupported.into())
}

pub(super) fn query_kernel() -> LandlockStatus {
    LandlockStatus::Unavailable
}

pub fn confine_process(_: &Directories, _: &Roots, _http_port: Option<u16>) -> Result<()> {
    bail!("this system has no Landlock")
}

pub fn is_outdated() -> bool {
    false
}

pub fn is_root_replaced(_: &Path) -> bool {
    false
}

pub fn send_request(_: &Request) -> Option<io::Result<Vec<u8>>> {
    None
}

pub fn serve_requests(_: &Roots, _: impl Fn(Request) -> Result<Vec<u8>>) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

pub fn start_successor() -> io::Result<Channel> {
    Err(ErrorKind::Unsupported.into())
}
