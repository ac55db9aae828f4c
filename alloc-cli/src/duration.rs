//! Lengths of time as people type them.

use std::time::Duration;

const UNITS: [(&str, f64); 6] = [
    ("", 1.0),
    ("ms", 0.001),
    ("s", 1.0),
    ("m", 60.0),
    ("min", 60.0),
    ("h", 3600.0),
];

/// Reads `500ms`, `1.5s`, `2m` or `1h`. A bare number is seconds.
pub(crate) fn parse(text: &str) -> Result<Duration, &'static str> {
    const EXPECTED: &str = "expected a number and a unit, such as 500ms, 10s, 2m or 1h";
    let text = text.trim();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number: f64 = text[..text.len() - unit.len()].parse().or(Err(EXPECTED))?;
    let known = UNITS.iter().find(|(name, _)| *name == unit.trim_start());
    let (_, seconds) = known.ok_or(EXPECTED)?;
    Duration::try_from_secs_f64(number * seconds).or(Err("too long: a time is below 2^64 seconds"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_have_units() {
        for (text, millis) in [
            ("0", 0),
            ("250ms", 250),
            ("1.5 s", 1500),
            ("2m", 120_000),
            (".5h", 1_800_000),
        ] {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)));
        }
        for text in [
            "",
            "s",
            "-1s",
            "1e3",
            "inf",
            "1.2.3s",
            "1d",
            "99999999999999999999h",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
