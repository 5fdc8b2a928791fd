//! How a case's JSON fills a schema's fields: scalars go through their text.

use base64::prelude::{BASE64_STANDARD, Engine};
use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode};

use crate::sql::json::Json;
use crate::suite::Result;

/// The member of exactly this name, or else of this name in any case.
pub(super) fn member<'a>(object: &'a Json, name: &str) -> Result<&'a Json> {
    let Json::Object(members) = object else {
        return Err(format!("{object} is not an object").into());
    };
    let exact = members.iter().find(|(other, _)| other == name);
    let folded = || {
        members
            .iter()
            .find(|(other, _)| other.to_uppercase() == name.to_uppercase())
    };
    Ok(exact
        .or_else(folded)
        .map_or(&Json::Null, |(_, value)| value))
}

pub(super) fn boolean(json: &Json) -> bool {
    json.text().eq_ignore_ascii_case("true")
}

pub(super) fn bytes(json: &Json) -> Result<Vec<u8>> {
    Ok(BASE64_STANDARD.decode(json.text())?)
}

/// A number must fit the scale, and a string is rounded to it.
pub(super) fn decimal(json: &Json, scale: i64) -> Result<BigDecimal> {
    let given: BigDecimal = json.text().parse()?;
    let scaled = given.with_scale_round(scale, RoundingMode::HalfUp);
    if json.as_str().is_none() && scaled != given {
        return Err(format!("{json} has more than {scale} places").into());
    }
    Ok(scaled)
}

pub(super) fn unscaled_bytes(json: &Json, scale: i64) -> Result<Vec<u8>> {
    Ok(decimal(json, scale)?
        .into_bigint_and_scale()
        .0
        .to_signed_bytes_be())
}

pub(super) fn from_unscaled(bytes: &[u8], scale: i64) -> Json {
    Json::Decimal(BigDecimal::new(BigInt::from_signed_bytes_be(bytes), scale))
}

/// A map's members as objects of a key and a value.
pub(super) fn pairs(map: &Json) -> Vec<Json> {
    let pair = |(key, value): &(String, Json)| {
        Json::Object(vec![
            ("key".into(), Json::String(key.clone())),
            ("value".into(), value.clone()),
        ])
    };
    map.members().iter().map(pair).collect()
}

pub(super) fn from_pairs(pairs: &[Json]) -> Json {
    Json::Object(
        pairs
            .iter()
            .map(|pair| (pair.get("key").text(), pair.get("value").clone()))
            .collect(),
    )
}
