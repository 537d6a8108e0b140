//! Times that servers write as text.

/// Reads an RFC 3339 timestamp as Unix microseconds.
pub(crate) fn parse_timestamp(text: &str) -> Option<u64> {
    let number = |text: &str, at: usize, digits: usize| -> Option<i64> {
        let part = text.get(at..at + digits)?;
        part.bytes().try_fold(0, |sum, byte| byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte - b'0')))
    };
    let (year, month, day) = (number(text, 0, 4)?, number(text, 5, 2)?, number(text, 8, 2)?);
    let clock = number(text, 11, 2)? * 3600 + number(text, 14, 2)? * 60 + number(text, 17, 2)?;
    if !(1..=12).contains(&month) || !(1..=31).contains(&day) {
        return None;
    }

    let mut rest = text.get(19..)?;
    let mut micros = 0;
    if let Some(fraction) = rest.strip_prefix('.') {
        let digits = fraction.bytes().take_while(u8::is_ascii_digit).count();
        let used = digits.min(6);
        micros = number(fraction, 0, used)? * 10_i64.pow(6 - used as u32);
        rest = &fraction[digits..];
    }
    let offset = match rest.as_bytes() {
        [b'Z' | b'z'] => 0,
        [sign @ (b'+' | b'-'), _, _, b':', _, _] => {
            let seconds = number(rest, 1, 2)? * 3600 + number(rest, 4, 2)? * 60;
            if *sign == b'+' { seconds } else { -seconds }
        }
        _ => return None,
    };

    // Years that start in March put the leap day last.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    const DAYS_BEFORE_1970: i64 = 719_469;
    u64::try_from(((days - DAYS_BEFORE_1970) * 86_400 + clock - offset) * 1_000_000 + micros).ok()
}

#[cfg(test)]
mod tests {
    use super::parse_timestamp;

    #[test]
    fn reads_fractions_offsets_and_leap_days() {
        let read = parse_timestamp;
        assert_eq!(read("1970-01-01T00:00:00Z"), Some(0));
        assert_eq!(read("2026-01-01T00:00:00.000001Z"), Some(1_767_225_600_000_001));
        assert_eq!(read("2026-01-01T01:30:00.5+01:30"), Some(1_767_225_600_500_000));
        assert_eq!(read("2024-02-29T23:59:59.123456789Z"), Some(1_709_251_199_123_456));
        for bad in ["", "2026-13-01T00:00:00Z", "2026-01-01T00:00:00", "2026-01-01T00:00:0é"] {
            assert_eq!(read(bad), None, "{bad}");
        }
    }
}
