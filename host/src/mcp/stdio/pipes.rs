//! Opens stdin and stdout for non-blocking I/O where possible, which avoids a helper thread.

use tokio::io::{AsyncRead, AsyncWrite};

pub struct Pipes {
    pub input: Box<dyn AsyncRead + Send + Unpin>,
    pub output: Box<dyn AsyncWrite + Send + Unpin>,
}

pub fn open_pipes() -> Pipes {
    #[cfg(unix)]
    if let Some(pipes) = unix::open_sockets() {
        return pipes;
    }
    let (input, output) = rmcp::transport::stdio_pipes();
    Pipes { input: Box::new(input), output: Box::new(output) }
}

/// Node.js connects a child's stdio with Unix sockets, which rmcp does not detect.
#[cfg(unix)]
mod unix {
    use std::io;
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixStream;

    use super::Pipes;

    /// Changes neither stream unless both are sockets.
    pub fn open_sockets() -> Option<Pipes> {
        let input = clone_socket(io::stdin())?;
        let output = clone_socket(io::stdout())?;
        Some(Pipes {
            input: Box::new(into_async(input).ok()?),
            output: Box::new(into_async(output).ok()?),
        })
    }

    /// Returns `None` if `stream` is not a Unix socket.
    fn clone_socket(stream: impl AsFd) -> Option<UnixStream> {
        let socket = UnixStream::from(stream.as_fd().try_clone_to_owned().ok()?);
        socket.local_addr().is_ok().then_some(socket)
    }

    fn into_async(socket: UnixStream) -> io::Result<tokio::net::UnixStream> {
        socket.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(socket)
    }
}
