//! Serves a directory over HTTP on loopback, which is all that a chart repository or a read-only OCI registry does.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
};

fn respond(mut stream: &TcpStream, root: &Path) -> std::io::Result<()> {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    let request_line = lines.next().unwrap_or_default();
    lines.find(String::is_empty);
    let path = request_line.split(' ').nth(1).unwrap_or_default();
    let (status, body) =
        fs::read(root.join(path.trim_start_matches('/'))).map_or((404, Vec::new()), |body| (200, body));
    let content_type = if path.contains("/manifests/") {
        "application/vnd.oci.image.manifest.v1+json"
    } else {
        "application/octet-stream"
    };
    let digest = path.rsplit('/').next().filter(|name| name.starts_with("sha256:")).map(String::from);
    let digest = digest.or_else(|| Some(fs::read_link(root.join(&path[1..])).ok()?.display().to_string()));
    write!(
        stream,
        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n",
        body.len()
    )?;
    write!(stream, "{}\r\n", digest.map_or_default(|digest| format!("Docker-Content-Digest: {digest}\r\n")))?;
    stream.write_all(if request_line.starts_with("HEAD") { &[] } else { &body })
}

/// Serves `root` until the test ends, and returns `HOST:PORT`. A tag is a symlink to the file named after its digest.
pub fn serve_directory(root: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(respond(&stream, &root))));
    address
}
