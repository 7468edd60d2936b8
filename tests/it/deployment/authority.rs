//! Certificate authorities of the tests' own.

use std::path::Path;

use openssl::asn1::Asn1Time;
use openssl::bn::BigNum;
use openssl::ec::{EcGroup, EcKey};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::x509::extension::{BasicConstraints, SubjectAlternativeName};
use openssl::x509::{X509, X509Name};

/// A certificate and its key.
pub(super) struct Identity {
    pub(super) certificate: X509,
    pub(super) key: PKey<Private>,
}

impl Identity {
    pub(super) fn root(name: &str) -> Self {
        Self::new(name, None, true)
    }

    pub(super) fn intermediate(&self, name: &str) -> Self {
        Self::new(name, Some(self), true)
    }

    /// For a server at the IP address `address`.
    pub(super) fn server(&self, address: &str) -> Self {
        Self::new(address, Some(self), false)
    }

    fn new(name: &str, issuer: Option<&Self>, is_authority: bool) -> Self {
        let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1).unwrap();
        let key = PKey::from_ec_key(EcKey::generate(&curve).unwrap()).unwrap();
        let mut subject = X509Name::builder().unwrap();
        subject.append_entry_by_nid(Nid::COMMONNAME, name).unwrap();
        let (subject, mut made) = (subject.build(), X509::builder().unwrap());
        made.set_version(2).unwrap();
        made.set_serial_number(&BigNum::from_u32(rand::random()).unwrap().to_asn1_integer().unwrap()).unwrap();
        made.set_subject_name(&subject).unwrap();
        made.set_issuer_name(issuer.map_or(&subject, |issuer| issuer.certificate.subject_name())).unwrap();
        made.set_not_before(&Asn1Time::from_unix(chrono::Utc::now().timestamp() - 60).unwrap()).unwrap();
        made.set_not_after(&Asn1Time::days_from_now(2).unwrap()).unwrap();
        made.set_pubkey(&key).unwrap();
        let extension = match is_authority {
            true => BasicConstraints::new().critical().ca().build(),
            false => SubjectAlternativeName::new().ip(name).build(&made.x509v3_context(None, None)),
        };
        made.append_extension(extension.unwrap()).unwrap();
        made.sign(issuer.map_or(&key, |issuer| &issuer.key), MessageDigest::sha256()).unwrap();
        Self { certificate: made.build(), key }
    }

    pub(super) fn pem(&self) -> String {
        String::from_utf8(self.certificate.to_pem().unwrap()).unwrap()
    }

    pub(super) fn key_pem(&self) -> String {
        String::from_utf8(self.key.private_key_to_pem_pkcs8().unwrap()).unwrap()
    }
}

/// Writes a file in `dir`, and gives its path.
pub(super) fn file(dir: &Path, name: &str, content: impl AsRef<[u8]>) -> String {
    // Whoever reads it meanwhile gets the old content or the new.
    std::fs::write(dir.join("unfinished"), content).unwrap();
    std::fs::rename(dir.join("unfinished"), dir.join(name)).unwrap();
    dir.join(name).display().to_string()
}
