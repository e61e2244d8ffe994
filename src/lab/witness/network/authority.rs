//! A certificate authority that lives for one program, and the listeners' certificate.

use std::sync::Arc;

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;

use crate::model::fixture::Fixture;

pub struct Authority {
    /// Its own certificate, as PEM.
    pub certificate: String,
    pub server: Arc<ServerConfig>,
}

impl Authority {
    pub fn new(fixture: &Fixture) -> Result<Self> {
        let mut own = CertificateParams::default();
        own.distinguished_name.push(DnType::CommonName, "matrix cell authority");
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        own.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(own, KeyPair::generate()?)?;

        let names = fixture.addresses().flat_map(|(name, address)| [name, address]);
        let mut listener = CertificateParams::new(names.map(str::to_owned).collect::<Vec<_>>())?;
        listener.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = vec![listener.signed_by(&key, &authority)?.der().clone()];
        #[expect(
            deprecated,
            reason = "this key guards nothing, so it need not outlast quantum computers"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let server = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key.into())?;
        Ok(Authority { certificate: authority.pem(), server: Arc::new(server) })
    }
}
