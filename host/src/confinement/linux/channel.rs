//! Connections to a child process, without a socket address that another process could connect to.
//!
//! The child's stdin is a socket. For each connection, the parent sends one end of a new socket pair
//! through it.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(1));

pub type Connection = tokio::net::UnixStream;

/// The peer of a child's stdin.
pub struct Channel(pub(super) UnixStream);

impl Channel {
    pub fn connect(&self) -> io::Result<Connection> {
        into_async(self.connect_blocking()?)
    }

    pub(super) fn connect_blocking(&self) -> io::Result<UnixStream> {
        let (local_end, remote_end) = UnixStream::pair()?;
        let descriptors = [remote_end.as_fd()];
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        retry_on_intr(|| {
            sendmsg(&self.0, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)
        })?;
        Ok(local_end)
    }
}

fn into_async(socket: UnixStream) -> io::Result<Connection> {
    socket.set_nonblocking(true)?;
    Connection::from_std(socket)
}

/// Waits for the next connection on stdin. Returns `None` once the parent has closed its end.
pub async fn accept_connection() -> io::Result<Option<Connection>> {
    tokio::task::spawn_blocking(accept_blocking).await??.map(into_async).transpose()
}

pub(super) fn accept_blocking() -> io::Result<Option<UnixStream>> {
    loop {
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let message = retry_on_intr(|| {
            let mut byte = [0];
            let buffers = &mut [IoSliceMut::new(&mut byte)];
            recvmsg(io::stdin(), buffers, &mut control, RecvFlags::CMSG_CLOEXEC)
        })?;
        if message.bytes == 0 {
            return Ok(None);
        }
        // The descriptor is missing if this process has too many open.
        if let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = control.drain().next() {
            return Ok(descriptors.next().map(|descriptor: OwnedFd| descriptor.into()));
        }
    }
}
