//! The client's half of SCRAM (RFC 5802). Like Kafka, it has no channel binding and no SASLprep.

use std::num::NonZeroU32;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, hmac, pbkdf2};

use crate::config::ScramHash;

/// Fewer make a password easy to guess. Kafka allows up to 16,384; the bound limits our own work.
const ITERATIONS: std::ops::RangeInclusive<u32> = 4096..=1 << 20;

pub(super) struct Scram {
    hash: ScramHash,
    nonce: String,
    first_bare: String,
}

/// What the broker must say to show that it knows the password too.
pub(super) struct ServerProof {
    key: hmac::Key,
    transcript: String,
}

pub(super) fn nonce() -> Result<String, &'static str> {
    let mut bytes = [0; 24];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map_err(|_| "the system gave no random bytes")?;
    Ok(BASE64_STANDARD.encode(bytes))
}

impl Scram {
    pub(super) fn new(
        hash: ScramHash,
        user: &str,
        is_delegation_token: bool,
        nonce: String,
    ) -> Self {
        let user = user.replace('=', "=3D").replace(',', "=2C");
        let extension = if is_delegation_token {
            ",tokenauth=true"
        } else {
            ""
        };
        let first_bare = format!("n={user},r={nonce}{extension}");
        Self {
            hash,
            nonce,
            first_bare,
        }
    }

    pub(super) fn first_message(&self) -> String {
        format!("n,,{}", self.first_bare)
    }

    pub(super) fn answer(
        &self,
        challenge: &str,
        password: &str,
    ) -> Result<(String, ServerProof), &'static str> {
        let parse = || {
            let salt = BASE64_STANDARD.decode(field(challenge, "s=")?).ok()?;
            let iterations: NonZeroU32 = field(challenge, "i=")?.parse().ok()?;
            Some((field(challenge, "r=")?, salt, iterations))
        };
        let (nonce, salt, iterations) = parse().ok_or("its SCRAM challenge is malformed")?;
        if !nonce.starts_with(&self.nonce) {
            return Err("its SCRAM challenge is for another nonce");
        }
        if !ITERATIONS.contains(&iterations.get()) {
            return Err("its SCRAM challenge has too few iterations, or too many");
        }
        let (derivation, mac) = match self.hash {
            ScramHash::Sha256 => (pbkdf2::PBKDF2_HMAC_SHA256, hmac::HMAC_SHA256),
            ScramHash::Sha512 => (pbkdf2::PBKDF2_HMAC_SHA512, hmac::HMAC_SHA512),
        };
        let sign = |key: &[u8], text: &[u8]| hmac::sign(&hmac::Key::new(mac, key), text);
        let mut salted = vec![0; mac.digest_algorithm().output_len()];
        pbkdf2::derive(
            derivation,
            iterations,
            &salt,
            password.as_bytes(),
            &mut salted,
        );

        let unproven = format!("c=biws,r={nonce}");
        let transcript = format!("{},{challenge},{unproven}", self.first_bare);
        let client_key = sign(&salted, b"Client Key");
        let stored_key = digest::digest(mac.digest_algorithm(), client_key.as_ref());
        let signature = sign(stored_key.as_ref(), transcript.as_bytes());
        let pairs = client_key.as_ref().iter().zip(signature.as_ref());
        let proof = BASE64_STANDARD.encode(Vec::from_iter(pairs.map(|(key, signed)| key ^ signed)));
        let key = hmac::Key::new(mac, sign(&salted, b"Server Key").as_ref());
        Ok((
            format!("{unproven},p={proof}"),
            ServerProof { key, transcript },
        ))
    }
}

impl ServerProof {
    pub(super) fn check(&self, last_message: &str) -> Result<(), &'static str> {
        field(last_message, "v=")
            .and_then(|signature| BASE64_STANDARD.decode(signature).ok())
            .and_then(|signature| {
                hmac::verify(&self.key, self.transcript.as_bytes(), &signature).ok()
            })
            .ok_or("it could not prove that it knows the password")
    }
}

fn field<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    message
        .split(',')
        .find_map(|field| field.strip_prefix(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NONCE: &str = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";

    fn answer(nonce: &str, iterations: u32) -> Result<(String, ServerProof), &'static str> {
        let challenge = format!("r={nonce},s=W22ZaJ0SNY7soEsUEjb6gQ==,i={iterations}");
        Scram::new(ScramHash::Sha256, "user", false, NONCE[..20].into())
            .answer(&challenge, "pencil")
    }

    #[test]
    fn the_exchange_is_that_of_rfc_7677() {
        let (message, proof) = answer(NONCE, 4096).unwrap();
        let expected = format!("c=biws,r={NONCE},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=");
        assert_eq!(message, expected);
        assert!(
            proof
                .check("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=")
                .is_ok()
        );
        assert!(
            proof
                .check("v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=")
                .is_err()
        );
        assert!(proof.check("").is_err());
    }

    #[test]
    fn a_weak_or_foreign_challenge_is_not_answered() {
        assert!(answer(NONCE, 4095).is_err());
        assert!(answer(NONCE, u32::MAX).is_err());
        assert!(answer("another", 4096).is_err());
    }
}
