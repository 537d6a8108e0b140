//! Checks on the app's arguments. Each error names the field at fault.

use crate::api::{Error, Result};
use crate::collections::{Fingerprints, fingerprint};

/// The longest delay that every host's timers can hold, about 24 days.
const LONGEST_MS: u64 = i32::MAX as u64;

fn out_of_range(field: &str, least: u64, most: u64) -> Error {
    Error::invalid(field, &format!("must be a number from {least} to {most}"))
}

pub(crate) fn within(field: &str, value: Option<u64>, least: u64, most: u64) -> Result<Option<u64>> {
    match value {
        Some(number) if !(least..=most).contains(&number) => Err(out_of_range(field, least, most)),
        value => Ok(value),
    }
}

pub(crate) fn millis(field: &str, value: Option<u64>, least: u64, default: u64) -> Result<u64> {
    Ok(within(field, value, least, LONGEST_MS)?.unwrap_or(default))
}

pub(crate) fn count(field: &str, value: Option<u64>, least: u64, default: u64) -> Result<usize> {
    millis(field, value, least, default).map(|count| count as usize)
}

pub(crate) fn decimal(field: &str, value: f64, least: u8, most: u8) -> Result<f64> {
    let is_valid = (f64::from(least)..=f64::from(most)).contains(&value);
    is_valid.then_some(value).ok_or_else(|| out_of_range(field, least.into(), most.into()))
}

pub(crate) fn non_empty(field: &str, text: &str) -> Result<String> {
    (!text.is_empty())
        .then(|| text.to_owned())
        .ok_or_else(|| Error::invalid(field, "must be a non-empty string"))
}

pub(crate) fn required<T>(field: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Error::invalid(field, "is required"))
}

/// The path of a list's entry.
pub(crate) fn entry(field: &str, at: usize) -> String {
    format!("{field}[{at}]")
}

/// Reads each entry of a list, and drops repeats.
pub(crate) fn distinct(
    field: &str,
    list: &[String],
    read: fn(&str, &str) -> Result<String>,
) -> Result<Vec<String>> {
    let (mut seen, mut texts) = (Fingerprints::default(), Vec::new());
    for (at, given) in list.iter().enumerate() {
        let text = read(&entry(field, at), given)?;
        if seen.insert(fingerprint(&text), 0).is_none() {
            texts.push(text);
        }
    }
    Ok(texts)
}
