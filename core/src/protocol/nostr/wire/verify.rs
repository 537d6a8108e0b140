//! Event ids and BIP-340 signatures.

use std::sync::Arc;

use k256::elliptic_curve::PrimeField;
use k256::elliptic_curve::group::Group;
use k256::elliptic_curve::ops::{LinearCombination, Reduce};
use k256::elliptic_curve::point::DecompactPoint;
use k256::{AffinePoint, FieldBytes, ProjectivePoint, Scalar};
use sha2::{Digest, Sha256};

use super::event::{Event, Parts, unhex};
use crate::api::Check;
use crate::json::{Json, array, quote};

fn escape(text: &str, raw_controls: bool, escaped: &mut String) {
    let is_kept_raw =
        |character: char| raw_controls && character < ' ' && !"\n\r\t\x08\x0c".contains(character);
    for run in text.split_inclusive(is_kept_raw) {
        let plain = run.trim_end_matches(is_kept_raw);
        let quoted = quote(plain);
        escaped.extend([&quoted[1..quoted.len() - 1], &run[plain.len()..]]);
    }
}

/// The id that an event's fields hash to. NIP-01 leaves rare control characters raw, and
/// `JSON.stringify` escapes them; signers of both kinds exist.
fn hash_id(parts: &Parts, raw_controls: bool) -> Option<[u8; 32]> {
    let canonical = |text: &Json| -> Option<String> {
        if !text.raw().contains('\\') {
            return Some(text.raw().to_owned());
        }
        let (bytes, mut quoted) = (text.as_bytes()?, String::from('"'));
        let mut rest = &bytes[..];
        while let Some(chunk) = rest.utf8_chunks().next() {
            escape(chunk.valid(), raw_controls, &mut quoted);
            rest = &rest[chunk.valid().len()..];
            // What is not UTF-8 is half of a surrogate pair, which `JSON.stringify` writes as an escape.
            if let Some(([_, high, low], after)) = rest.split_first_chunk() {
                let unit = 0xd000 | u16::from(high & 0x3f) << 6 | u16::from(low & 0x3f);
                quoted.push_str(&format!("\\u{unit:04x}"));
                rest = after;
            } else {
                break;
            }
        }
        Some(quoted + "\"")
    };
    let tag = |tag: &Vec<Json>| tag.iter().map(canonical).collect::<Option<Vec<_>>>().map(array);
    let serialized = array([
        String::from("0"),
        quote(&parts.pubkey),
        parts.created_at.to_string(),
        parts.kind.to_string(),
        array(parts.tags.iter().map(tag).collect::<Option<Vec<_>>>()?),
        canonical(&parts.content)?,
    ]);
    Some(Sha256::digest(serialized).into())
}

/// The claim that s·G = R + e·P.
#[derive(Debug)]
struct Claim {
    key: AffinePoint,
    r: FieldBytes,
    s: Scalar,
    e: Scalar,
}

/// The point with this x and an even y.
fn lift(x: &FieldBytes) -> Option<AffinePoint> {
    AffinePoint::decompact(x).into()
}

impl Claim {
    fn new(key: &[u8; 32], message: &[u8], signature: &[u8; 64]) -> Option<Self> {
        let (r, s) = signature.split_at(32);
        let tag = Sha256::digest("BIP0340/challenge");
        let challenge = [&tag[..], &tag, r, key, message].iter().fold(Sha256::new(), Digest::chain_update);
        Some(Self {
            key: lift(&FieldBytes::from(*key))?,
            r: r.try_into().ok()?,
            s: Option::from(Scalar::from_repr(s.try_into().ok()?))?,
            e: <Scalar as Reduce<FieldBytes>>::reduce(&challenge.finalize()),
        })
    }

    fn of(event: &Event) -> Option<Self> {
        let parts = Parts::read(Json::parse(&event.json).ok()?.members()?).ok()?;
        let has_id = |raw_controls| hash_id(&parts, raw_controls) == Some(parts.id);
        if !has_id(false) && !has_id(true) {
            return None;
        }
        Self::new(&unhex(&parts.pubkey)?, &parts.id, &unhex(&parts.sig?.as_str()?)?)
    }
}

/// Whether every claim holds, by BIP-340's batch verification: the claims are summed with weights
/// that no signer can predict, so the doublings are paid once and each author's key once.
fn all_hold(claims: &[&Claim]) -> bool {
    let mut seed = Sha256::new();
    for claim in claims {
        // The challenge commits to the key, the message and r.
        seed.update(claim.e.to_bytes());
        seed.update(claim.s.to_bytes());
    }
    let mut terms = vec![(ProjectivePoint::GENERATOR, Scalar::ZERO)];
    let mut keys: Vec<(AffinePoint, Scalar)> = Vec::new();
    for (index, claim) in claims.iter().enumerate() {
        let Some(r) = lift(&claim.r) else { return false };
        let digest = seed.clone().chain_update((index as u64).to_le_bytes()).finalize();
        let random = u128::from_le_bytes(std::array::from_fn(|at| digest[at]));
        let weight = if index == 0 { Scalar::ONE } else { Scalar::from(random >> 1) + Scalar::ONE };
        terms[0].1 -= weight * claim.s;
        terms.push((r.into(), weight));
        match keys.iter_mut().find(|key| key.0 == claim.key) {
            Some(key) => key.1 += weight * claim.e,
            None => keys.push((claim.key, weight * claim.e)),
        }
    }
    terms.extend(keys.into_iter().map(|(key, factor)| (key.into(), factor)));
    ProjectivePoint::lincomb_vartime(&terms[..]).is_identity().into()
}

/// A run of events to verify.
#[derive(Debug)]
pub(crate) struct Verification {
    events: Vec<Arc<Event>>,
    verdicts: Vec<bool>,
    /// A batch failed, so events before this position are checked one by one.
    alone_until: usize,
}

impl Verification {
    pub fn new(events: Vec<Arc<Event>>) -> Self {
        Self { events, verdicts: Vec::new(), alone_until: 0 }
    }
}

impl Check for Verification {
    fn run(&mut self, count: usize) -> Option<Vec<bool>> {
        let start = self.verdicts.len();
        let alone = start < self.alone_until;
        // One by one takes about twice as long.
        let end = if alone { self.alone_until.min(start + count.div_ceil(2)) } else { start + count };
        let claims: Vec<_> =
            self.events[start..end.min(self.events.len())].iter().map(|event| Claim::of(event)).collect();
        if alone || claims.len() == 1 {
            self.verdicts
                .extend(claims.iter().map(|claim| claim.as_ref().is_some_and(|claim| all_hold(&[claim]))));
        } else if all_hold(&claims.iter().flatten().collect::<Vec<_>>()) {
            self.verdicts.extend(claims.iter().map(Option::is_some));
        } else {
            self.alone_until = start + claims.len();
        }
        (self.verdicts.len() == self.events.len()).then(|| std::mem::take(&mut self.verdicts))
    }
}

#[cfg(test)]
mod tests;
