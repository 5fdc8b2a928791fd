//! PEM, as loosely as Kafka reads it: a value in a properties file has lost its line breaks.

use base64::prelude::{BASE64_STANDARD, Engine};
use p12_keystore::Pkcs12Archive;
use rustls::pki_types::PrivateKeyDer;

use super::stores::{Contents, Wanted};

const CONVERT: &str = "openssl pkcs8 -topk8 -v2 aes-256-cbc -in OLD -out NEW";

pub(super) fn read(text: &str, wanted: Wanted<'_>) -> Result<Contents, String> {
    if !text.contains("-----BEGIN ") {
        return Err("it is not PEM, PKCS12 or JKS".into());
    }
    let mut contents = Contents::default();
    for section in text.split("-----BEGIN ").skip(1) {
        let (label, body) = section
            .split_once("-----")
            .and_then(|(label, rest)| Some((label, rest.split_once("-----END ")?.0)))
            .ok_or("a PEM section has no end")?;
        let decode = || {
            let digits: String = body.split_whitespace().collect();
            BASE64_STANDARD
                .decode(digits)
                .map_err(|_| "a PEM section is not base64")
        };
        if label == "CERTIFICATE" {
            contents.certificates.push(decode()?.into());
        }
        let (Wanted::Key { password }, None) = (wanted, &contents.key) else {
            continue;
        };
        if body.contains("Proc-Type:") {
            return Err(format!(
                "its key has OpenSSL's old encryption; convert it with: {CONVERT}"
            ));
        }
        contents.key = Some(match label {
            "PRIVATE KEY" => PrivateKeyDer::Pkcs8(decode()?.into()),
            "RSA PRIVATE KEY" => PrivateKeyDer::Pkcs1(decode()?.into()),
            "EC PRIVATE KEY" => PrivateKeyDer::Sec1(decode()?.into()),
            "ENCRYPTED PRIVATE KEY" => {
                let password = password.ok_or("its key is encrypted; set `ssl.key.password`")?;
                PrivateKeyDer::Pkcs8(decrypt(&decode()?, password)?.into())
            }
            _ => continue,
        });
    }
    Ok(contents)
}

/// Puts the key in a PKCS12 file, whose reader knows both PBES2 and the older PBE-SHA1-3DES that
/// Kafka's users choose for Java's sake. PKCS8 libraries know only the first.
fn decrypt(encrypted: &[u8], password: &str) -> Result<Vec<u8>, String> {
    const SEQUENCE: u8 = 0x30;
    const OCTETS: u8 = 0x04;
    const FIRST_FIELD: u8 = 0xa0;
    const VERSION_3: &[u8] = b"\x02\x01\x03";
    const DATA_OID: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01";
    const KEY_BAG_OID: &[u8] = b"\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x02";

    let typed = |oid: &[u8], value: &[u8]| der(SEQUENCE, &[oid, &der(FIRST_FIELD, value)].concat());
    let data_of = |item: &[u8]| typed(DATA_OID, &der(OCTETS, &der(SEQUENCE, item)));
    let safes = data_of(&data_of(&typed(KEY_BAG_OID, encrypted)));
    let archive =
        Pkcs12Archive::from_pkcs12(&der(SEQUENCE, &[VERSION_3, &safes].concat()), password);
    match archive.map(|mut archive| archive.keys.pop()) {
        Ok(Some(bag)) => Ok(bag.key.as_der().to_vec()),
        Err(p12_keystore::error::Error::UnsupportedEncryptionScheme) => Err(format!(
            "its key's encryption is not supported; convert it with: {CONVERT}"
        )),
        _ => Err("`ssl.key.password` does not decrypt its key".into()),
    }
}

fn der(tag: u8, value: &[u8]) -> Vec<u8> {
    let length = value.len().to_be_bytes();
    let length = &length[value.len().leading_zeros() as usize / 8..];
    match value.len() {
        short @ ..128 => [&[tag, short as u8], value].concat(),
        _ => [&[tag, 0x80 | length.len() as u8], length, value].concat(),
    }
}
