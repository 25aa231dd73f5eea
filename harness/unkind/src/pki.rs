//! Keys and certificates, as PEM text.

use std::{net::IpAddr, time::Duration};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use time::OffsetDateTime;
use x509_parser::{extensions::GeneralName, prelude::X509Certificate};

use crate::model::{Error, ErrorContext, Result};

pub(crate) const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
/// rcgen keeps one value for each kind of attribute. Spelling out the organisation's number makes a second kind.
pub(crate) const MAX_GROUPS: usize = 2;

/// A certificate and its key.
#[derive(Clone)]
pub(crate) struct CertificateKeyPair {
    pub certificate: String,
    pub key: String,
}

/// Whom a certificate is for.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Identity {
    pub common_name: String,
    pub groups: Vec<String>,
    pub hosts: Vec<String>,
    pub is_client: bool,
    pub is_server: bool,
}

/// When a certificate is valid, in seconds from now.
#[derive(Clone, Copy)]
pub(crate) struct Validity {
    pub from: i64,
    pub until: i64,
}

impl Validity {
    /// It starts a little early, as kubeadm's do, for clocks that differ.
    pub(crate) fn from_duration(length: Duration) -> Self {
        Self { from: -300, until: length.as_secs() as i64 }
    }

    fn parameters(self, identity: &Identity) -> Result<CertificateParams> {
        let mut parameters = CertificateParams::new(identity.hosts.clone()).or_invalid("a certificate's hosts")?;
        let at = |seconds| OffsetDateTime::now_utc() + time::Duration::seconds(seconds);
        (parameters.not_before, parameters.not_after) = (at(self.from), at(self.until));
        parameters.distinguished_name = DistinguishedName::new();
        if identity.groups.len() > MAX_GROUPS {
            return Err(Error::invalid(format!("a certificate can be made with up to {MAX_GROUPS} groups")));
        }
        for (kind, group) in
            [DnType::OrganizationName, DnType::CustomDnType(vec![2, 5, 4, 10])].into_iter().zip(&identity.groups)
        {
            parameters.distinguished_name.push(kind, group.as_str());
        }
        parameters.distinguished_name.push(DnType::CommonName, identity.common_name.as_str());
        Ok(parameters)
    }
}

fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).expect("the system has randomness")
}

/// The private and the public key, for signing tokens.
pub(crate) fn generate_rsa_key() -> (String, String) {
    let key = KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, rcgen::RsaKeySize::_2048)
        .expect("the system has randomness");
    (key.serialize_pem(), key.public_key_pem())
}

/// The certificates in a PEM text, as DER.
pub(crate) fn certificates(text: &str) -> Vec<Vec<u8>> {
    pem::parse_many(text)
        .unwrap_or_default()
        .into_iter()
        .filter(|block| block.tag() == "CERTIFICATE")
        .map(pem::Pem::into_contents)
        .collect()
}

/// One PEM text with each of the certificates once.
pub(crate) fn bundle<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let mut all = Vec::new();
    for certificate in texts.into_iter().flat_map(certificates) {
        if !all.contains(&certificate) {
            all.push(certificate);
        }
    }
    let unix = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    all.into_iter().map(|der| pem::encode_config(&pem::Pem::new("CERTIFICATE", der), unix)).collect()
}

fn parse(der: &[u8]) -> Result<X509Certificate<'_>> {
    Ok(x509_parser::parse_x509_certificate(der).or_failed("reading a certificate")?.1)
}

/// A certificate's subject, for messages.
pub(crate) fn subject(der: &[u8]) -> String {
    parse(der).map_or("that cannot be read".into(), |certificate| certificate.subject().to_string())
}

impl Identity {
    /// That of the first certificate in the text.
    pub(crate) fn of(text: &str) -> Result<Self> {
        let der = certificates(text).into_iter().next().ok_or_else(|| Error::failed("it holds no certificate"))?;
        let certificate = parse(&der)?;
        let names =
            certificate.subject_alternative_name().ok().flatten().map(|names| names.value.general_names.clone());
        let host = |name| match name {
            GeneralName::DNSName(name) => Some(name.to_owned()),
            GeneralName::IPAddress(bytes) => <[u8; 4]>::try_from(bytes)
                .map(IpAddr::from)
                .or(<[u8; 16]>::try_from(bytes).map(IpAddr::from))
                .ok()
                .map(|ip| ip.to_string()),
            _ => None,
        };
        let usage = certificate.extended_key_usage().ok().flatten();
        let subject = certificate.subject();
        Ok(Self {
            common_name: subject.iter_common_name().filter_map(|name| name.as_str().ok()).collect(),
            groups: subject.iter_organization().filter_map(|name| Some(name.as_str().ok()?.into())).collect(),
            hosts: names.into_iter().flatten().filter_map(host).collect(),
            is_client: usage.as_ref().is_none_or(|usage| usage.value.client_auth),
            is_server: usage.as_ref().is_none_or(|usage| usage.value.server_auth),
        })
    }
}

impl CertificateKeyPair {
    pub(crate) fn generate_authority(common_name: &str, validity: Validity) -> Result<Self> {
        let mut parameters =
            validity.parameters(&Identity { common_name: common_name.into(), ..Identity::default() })?;
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign];
        let key = new_key();
        Ok(Self {
            certificate: parameters.self_signed(&key).or_invalid("making a CA")?.pem(),
            key: key.serialize_pem(),
        })
    }

    /// Signs a new certificate. This one's may be a bundle, of which the one that goes with the key is used.
    pub(crate) fn issue(&self, identity: &Identity, validity: Validity) -> Result<Self> {
        let signing_key = KeyPair::from_pem(&self.key).or_failed("reading the CA's key")?;
        let goes_with_key = |der: &Vec<u8>| {
            parse(der).is_ok_and(|found| found.public_key().subject_public_key.as_ref() == signing_key.der_bytes())
        };
        let authority = certificates(&self.certificate).into_iter().find(goes_with_key);
        let authority = authority.ok_or_else(|| Error::failed("the CA's key goes with none of its certificates"))?;
        let issuer = Issuer::from_ca_cert_der(&authority.into(), signing_key).or_failed("reading the CA")?;

        let mut parameters = validity.parameters(identity)?;
        parameters.use_authority_key_identifier_extension = true;
        parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        let usages = [
            (identity.is_server, ExtendedKeyUsagePurpose::ServerAuth),
            (identity.is_client, ExtendedKeyUsagePurpose::ClientAuth),
        ];
        parameters.extended_key_usages =
            usages.into_iter().filter_map(|(is_wanted, usage)| is_wanted.then_some(usage)).collect();
        let key = new_key();
        Ok(Self {
            certificate: parameters.signed_by(&key, &issuer).or_invalid("signing a certificate")?.pem(),
            key: key.serialize_pem(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_keeps_its_identity_and_the_key_picks_the_signer() {
        let [old, new] = ["old", "new"]
            .map(|name| CertificateKeyPair::generate_authority(name, Validity::from_duration(YEAR)).unwrap());
        let both = CertificateKeyPair {
            certificate: bundle([&old.certificate, &new.certificate, &old.certificate].map(String::as_str)),
            key: new.key,
        };
        assert_eq!(certificates(&both.certificate).len(), 2);

        let hosts = ["a.example", "10.0.0.1", "fd00::1"].map(String::from).into();
        let identity = Identity {
            common_name: "me".into(),
            groups: vec!["a".into(), "b".into()],
            hosts,
            is_client: true,
            is_server: false,
        };
        let issued = both.issue(&identity, Validity { from: -20, until: -10 }).unwrap();
        assert_eq!(Identity::of(&issued.certificate).unwrap(), identity);
        let der = certificates(&issued.certificate).remove(0);
        assert_eq!(parse(&der).unwrap().issuer().to_string(), "CN=new");
        assert!(!parse(&der).unwrap().validity().is_valid());
        assert!(
            CertificateKeyPair { key: old.key, certificate: new.certificate }
                .issue(&identity, Validity::from_duration(YEAR))
                .is_err()
        );
    }
}
