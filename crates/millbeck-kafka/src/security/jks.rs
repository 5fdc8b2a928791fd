//! Java's own key store: a list of entries, and a SHA-1 digest of the password and the list.

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::stores::{Certificates, Contents, Wanted};

const DIGEST_BYTES: usize = 20;
const DAMAGED: &str = "it is a damaged JKS file";

struct Entry<'a> {
    protected_key: Option<&'a [u8]>,
    certificates: Certificates,
}

pub(super) fn read(
    file: &[u8],
    password: Option<&str>,
    wanted: Wanted<'_>,
) -> Result<Contents, String> {
    let (body, stated) = file.split_last_chunk::<DIGEST_BYTES>().ok_or(DAMAGED)?;
    // As in Java, a store is read unchecked if no password is given.
    if password.is_some_and(|password| sha1(password, &[b"Mighty Aphrodite", body]) != *stated) {
        return Err("the store's password is wrong".into());
    }
    let entries = Input(body).entries().ok_or(DAMAGED)?.into_iter();
    let Wanted::Key { password } = wanted else {
        let firsts = entries.filter_map(|entry| entry.certificates.into_iter().next());
        let (certificates, key) = (firsts.collect(), None);
        return Ok(Contents { certificates, key });
    };
    let mut keys = entries.filter_map(|entry| Some((entry.protected_key?, entry.certificates)));
    let Some((protected, certificates)) = keys.next() else {
        return Ok(Contents::default());
    };
    let key = recover(protected, password.ok_or("it needs a password")?)?;
    let key = Some(PrivateKeyDer::Pkcs8(key.into()));
    Ok(Contents { certificates, key })
}

/// The key is masked by a chain of digests that begins with a salt, and is followed by a check.
fn recover(protected: &[u8], password: &str) -> Result<Vec<u8>, &'static str> {
    let split = || {
        let mut fields = Input(Input(protected).der()?);
        let _algorithm = fields.der()?;
        let (salt, rest) = fields.der()?.split_first_chunk::<DIGEST_BYTES>()?;
        Some((*salt, rest.split_last_chunk::<DIGEST_BYTES>()?))
    };
    let (mut mask, (masked, check)) = split().ok_or(DAMAGED)?;
    let mut key = Vec::with_capacity(masked.len());
    for chunk in masked.chunks(DIGEST_BYTES) {
        mask = sha1(password, &[&mask]);
        key.extend(chunk.iter().zip(mask).map(|(byte, mask)| byte ^ mask));
    }
    match sha1(password, &[&key]) == *check {
        true => Ok(key),
        false => Err("`ssl.key.password` does not decrypt its key"),
    }
}

fn sha1(password: &str, parts: &[&[u8]]) -> [u8; DIGEST_BYTES] {
    let mut input = Vec::from_iter(password.encode_utf16().flat_map(u16::to_be_bytes));
    input.extend(parts.concat());
    let mut output = [0; DIGEST_BYTES];
    output.copy_from_slice(digest(&SHA1_FOR_LEGACY_USE_ONLY, &input).as_ref());
    output
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn entries(&mut self) -> Option<Vec<Entry<'a>>> {
        let (_magic, version, count) = (self.number(4)?, self.number(4)?, self.number(4)?);
        (version == 2).then(|| (0..count).map(|_| self.entry()).collect())?
    }

    fn entry(&mut self) -> Option<Entry<'a>> {
        let (tag, _alias, _date) = (self.number(4)?, self.sized(2)?, self.0.split_off(..8)?);
        let (protected_key, count) = match tag {
            1 => (Some(self.sized(4)?), self.number(4)?),
            2 => (None, 1),
            _ => return None,
        };
        let certificates = (0..count)
            .map(|_| self.certificate())
            .collect::<Option<_>>()?;
        Some(Entry {
            protected_key,
            certificates,
        })
    }

    fn certificate(&mut self) -> Option<CertificateDer<'static>> {
        let _type = self.sized(2)?;
        Some(self.sized(4)?.to_vec().into())
    }

    /// The content of one DER value.
    fn der(&mut self) -> Option<&'a [u8]> {
        let _tag = self.number(1)?;
        match self.number(1)? {
            short @ ..0x80 => self.0.split_off(..short),
            long => self.sized(long - 0x80),
        }
    }

    fn sized(&mut self, length_bytes: usize) -> Option<&'a [u8]> {
        let length = self.number(length_bytes)?;
        self.0.split_off(..length)
    }

    fn number(&mut self, bytes: usize) -> Option<usize> {
        let digits = self.0.split_off(..bytes)?.iter();
        Some(digits.fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }
}
