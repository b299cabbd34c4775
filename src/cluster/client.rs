//! kube's client, on sockets that suit a program which waits.

use std::time::Duration;

use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{AuthError, ConfigExt},
};
use tower::{BoxError, ServiceBuilder};

/// A watch is silent for minutes, so only the kernel's probes show that its peer has vanished.
const PROBE_AFTER: Duration = Duration::from_secs(4);
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
const PROBES: u32 = 5;

pub(super) fn build(mut config: Config) -> Result<Client, kube::Error> {
    // kube would retry for minutes, and hide from a sync's sender that a copy had gone out.
    config.default_retry = false;
    // kube's tunnels take no socket options.
    if config.proxy_url.is_some() {
        return config.try_into();
    }

    let mut sockets = HttpConnector::new();
    sockets.enforce_http(false);
    sockets.set_connect_timeout(config.connect_timeout);
    // Otherwise a connection's first request waits 40 ms for the handshake to be acknowledged.
    sockets.set_nodelay(true);
    sockets.set_keepalive(Some(PROBE_AFTER));
    sockets.set_keepalive_interval(Some(PROBE_INTERVAL));
    sockets.set_keepalive_retries(Some(PROBES));

    let credentials = config.auth_layer()?;
    if credentials.is_some() {
        // The plugin gave a token. kube would run it again, to look for a certificate.
        config.auth_info.exec = None;
    }
    // The sockets' own limit covers neither the TLS handshake nor the name lookup, which can
    // take 5 s to try a second server.
    let mut connector =
        TimeoutConnector::new(config.rustls_https_connector_with_connector(sockets)?);
    connector.set_connect_timeout(config.connect_timeout.map(|limit| limit * 2));
    let connections = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(credentials)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(connections);
    Ok(Client::new(service, config.default_namespace))
}

pub(super) fn describe(error: &AuthError) -> String {
    match error {
        // In full, these two would show the plugin's output, which can hold a token.
        AuthError::AuthExecRun { cmd, out } => crate::text::detailed(
            format!("the credential plugin {cmd} failed ({})", out.status),
            &String::from_utf8_lossy(&out.stderr),
        ),
        AuthError::AuthExecParse(_) => {
            "the kubeconfig's credential plugin printed no valid ExecCredential".into()
        }
        AuthError::AuthExecStart(error) => {
            format!("cannot start the kubeconfig's credential plugin: {error}")
        }
        other => format!("cannot get credentials: {other}"),
    }
}
