//! A proxy in front of the engine's socket, which can disconnect its clients or stop responding.

use std::{
    io::{self, Read, Write},
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
};

pub struct EngineProxy {
    socket_path: PathBuf,
    is_suspended: Arc<AtomicBool>,
    clients: mpsc::Receiver<UnixStream>,
}

fn forward_bytes(mut source: UnixStream, mut destination: UnixStream, is_suspended: &AtomicBool) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let byte_count = source.read(&mut buffer)?;
        match (is_suspended.load(Ordering::SeqCst), byte_count) {
            (true, 0) => return Ok(()),
            (true, _) => {}
            (false, 0) => return destination.shutdown(Shutdown::Write),
            (false, _) => destination.write_all(&buffer[..byte_count])?,
        }
    }
}

impl EngineProxy {
    pub fn start(socket_path: PathBuf) -> Self {
        let engine_path = std::env::var("DOCKER_HOST").unwrap_or("/var/run/docker.sock".into()).replace("unix://", "");
        let (listener, (sender, clients)) = (UnixListener::bind(&socket_path).unwrap(), mpsc::channel());
        let proxy = Self { socket_path, is_suspended: Arc::default(), clients };
        let is_suspended = proxy.is_suspended.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = UnixStream::connect(&engine_path).unwrap();
                for (source, destination) in [(&client, &server), (&server, &client)] {
                    let (source, destination) = (source.try_clone().unwrap(), destination.try_clone().unwrap());
                    let is_suspended = is_suspended.clone();
                    thread::spawn(move || forward_bytes(source, destination, &is_suspended));
                }
                // The proxy keeps serving after its handle is dropped.
                let _ = sender.send(client);
            }
        });
        proxy
    }

    /// Returns the value for `DOCKER_HOST`.
    pub fn get_url(&self) -> String {
        format!("unix://{}", self.socket_path.display())
    }

    /// Discards all further traffic, and keeps the connections open.
    pub fn suspend_forwarding(&self) {
        self.is_suspended.store(true, Ordering::SeqCst);
    }

    /// Removes the socket and closes every connection.
    pub fn disconnect_clients(&self) {
        std::fs::remove_file(&self.socket_path).unwrap();
        self.clients.try_iter().for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }
}
