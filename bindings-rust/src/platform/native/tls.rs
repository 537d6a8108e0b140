//! TLS with the system's certificates.

use std::sync::{Arc, OnceLock};

use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore, crypto};

use crate::BoxError;

static CONFIG: OnceLock<Result<Arc<ClientConfig>, rustls::Error>> = OnceLock::new();

/// The provider is named, because rustls panics when an app's features give it a choice of two.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds without cmake")]
fn load_config() -> Result<Arc<ClientConfig>, rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    // A bare container has none.
    if roots.is_empty() {
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    }
    let builder = ClientConfig::builder_with_provider(Arc::new(crypto::ring::default_provider()));
    Ok(Arc::new(
        builder.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth(),
    ))
}

pub(super) async fn secure(host: &str, stream: TcpStream) -> Result<TlsStream<TcpStream>, BoxError> {
    let config = tokio::task::spawn_blocking(|| CONFIG.get_or_init(load_config).clone()).await??;
    Ok(TlsConnector::from(config).connect(ServerName::try_from(host.to_owned())?, stream).await?)
}
