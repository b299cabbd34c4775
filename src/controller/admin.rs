//! The admin port: `/healthz`, `/readyz` and `/metrics`, and nothing else.

use std::{collections::VecDeque, convert::Infallible, future::ready, sync::Arc, time::Duration};

use http::{
    HeaderValue, Method, Request, Response, StatusCode,
    header::{ALLOW, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinHandle,
    time::{sleep, timeout},
};
use tracing::{debug, warn};

use super::{pulse::PATIENCE, readiness::Readiness};

const MAX_CONNECTIONS: usize = 128;
const MAX_REQUEST_BYTES: usize = 16 * 1024;
/// A connection carries one request, and this bounds all of it.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Serves until dropped.
pub async fn serve(listener: TcpListener, readiness: Arc<Readiness>) {
    let mut connections = VecDeque::<JoinHandle<()>>::new();
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                warn!(%error, "cannot accept on the admin port");
                // Out of file descriptors, most likely, which an immediate retry cannot mend.
                sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        connections.retain(|connection| !connection.is_finished());
        // The oldest makes room, so that stalled clients cannot lock out the kubelet's probes.
        if connections.len() >= MAX_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
        }
        connections.push_back(tokio::spawn(answer(stream, Arc::clone(&readiness))));
    }
}

async fn answer(stream: TcpStream, readiness: Arc<Readiness>) {
    let service = service_fn(|request| ready(Ok::<_, Infallible>(route(&request, &readiness))));
    let connection = http1::Builder::new()
        .keep_alive(false)
        .max_buf_size(MAX_REQUEST_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    if let Ok(Err(error)) = timeout(CONNECTION_TIMEOUT, connection).await {
        debug!(%error, "bad request on the admin port");
    }
}

fn route<Body>(request: &Request<Body>, readiness: &Readiness) -> Response<String> {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        let mut response = plain(StatusCode::METHOD_NOT_ALLOWED, "method not allowed");
        response
            .headers_mut()
            .insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
        return response;
    }
    match request.uri().path() {
        "/healthz" | "/readyz" if readiness.pulse.has_stopped() => plain(
            StatusCode::SERVICE_UNAVAILABLE,
            &format!("the engine has hung for over {} s", PATIENCE.as_secs()),
        ),
        "/healthz" => plain(StatusCode::OK, "ok"),
        "/readyz" => {
            let (status, mut lines) = match readiness.problems() {
                none if none.is_empty() => (StatusCode::OK, vec!["ok".into()]),
                problems => (StatusCode::SERVICE_UNAVAILABLE, problems),
            };
            lines.extend(readiness.warnings());
            plain(status, &lines.join("\n"))
        }
        "/metrics" => respond(StatusCode::OK, PROMETHEUS_TEXT, readiness.metrics.render()),
        _ => plain(StatusCode::NOT_FOUND, "not found"),
    }
}

fn plain(status: StatusCode, text: &str) -> Response<String> {
    respond(status, PLAIN_TEXT, format!("{text}\n"))
}

fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    async fn start(problems: &[&str]) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let readiness = Arc::new(Readiness::new());
        for &part in problems {
            readiness.set_problem(part.into(), Some("broken".into()));
        }
        tokio::spawn(serve(listener, readiness));
        address
    }

    async fn send(address: SocketAddr, bytes: &str) -> TcpStream {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(bytes.as_bytes()).await.unwrap();
        stream
    }

    /// What arrives until the server hangs up. A reset counts as hanging up.
    async fn reply(mut stream: TcpStream) -> String {
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).await.ok();
        String::from_utf8(reply).unwrap()
    }

    async fn ask(address: SocketAddr, request: &str) -> String {
        reply(
            send(
                address,
                &format!("{request} HTTP/1.1\r\nhost: test\r\n\r\n"),
            )
            .await,
        )
        .await
    }

    #[tokio::test]
    async fn serves_three_pages_and_nothing_else() {
        let address = start(&[]).await;
        for (request, status, ending) in [
            ("GET /healthz", 200, "ok\n"),
            ("HEAD /healthz", 200, "\r\n\r\n"),
            ("GET /readyz?verbose", 200, "ok\n"),
            ("GET /metrics", 200, "argo_wait_targets_skipped_total 0\n"),
            ("GET /", 404, "not found\n"),
            ("GET /metrics/more", 404, "not found\n"),
            ("POST /metrics", 405, "method not allowed\n"),
        ] {
            let reply = ask(address, request).await;
            assert!(
                reply.starts_with(&format!("HTTP/1.1 {status}")),
                "{request}: {reply}"
            );
            assert!(reply.ends_with(ending), "{request}: {reply}");
        }
    }

    #[tokio::test]
    async fn an_unready_controller_is_alive_and_names_every_cause() {
        let address = start(&["one", "two"]).await;
        let reply = ask(address, "GET /readyz").await;
        assert!(
            reply.starts_with("HTTP/1.1 503") && reply.ends_with("one: broken\ntwo: broken\n"),
            "{reply}"
        );
        assert!(
            ask(address, "GET /healthz")
                .await
                .starts_with("HTTP/1.1 200")
        );
    }

    #[tokio::test]
    async fn an_oversized_request_is_refused() {
        let address = start(&[]).await;
        let padding = "x".repeat(2 * MAX_REQUEST_BYTES);
        let request = format!("GET /healthz HTTP/1.1\r\npadding: {padding}");
        let reply = reply(send(address, &request).await).await;
        assert!(reply.starts_with("HTTP/1.1 431"), "{reply}");
        assert!(
            ask(address, "GET /healthz")
                .await
                .starts_with("HTTP/1.1 200")
        );
    }

    #[tokio::test]
    async fn stalled_clients_lock_out_no_probe_and_are_hung_up_on() {
        let address = start(&[]).await;
        let mut stalled = Vec::new();
        for _ in 0..MAX_CONNECTIONS + 10 {
            stalled.push(send(address, "GET /hea").await);
        }
        assert!(
            ask(address, "GET /healthz")
                .await
                .starts_with("HTTP/1.1 200")
        );
        for stream in stalled {
            assert_eq!(reply(stream).await, "");
        }
    }
}
