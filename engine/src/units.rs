//! Money and durations, as rule files write them.

/// Money is counted in billionths of a dollar.
pub(crate) const DOLLAR: u64 = 1_000_000_000;
/// No one charge is larger, so that totals stay exact in a double.
pub(crate) const LARGEST_AMOUNT: u64 = 1 << 50;
const DECIMALS: usize = 9;
const UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];

/// Billionths of a dollar as `$5` or `$0.075`.
pub fn dollars(amount: u64) -> String {
    let fraction = format!("{:0DECIMALS$}", amount % DOLLAR);
    match fraction.trim_end_matches('0') {
        "" => format!("${}", amount / DOLLAR),
        digits => format!("${}.{digits:0<2}", amount / DOLLAR),
    }
}

pub(crate) fn parse_dollars(text: &str) -> Option<u64> {
    let digits = text.trim_start_matches('$').replace('_', "");
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    format!("{whole}{fraction:0<DECIMALS$}").parse().ok().filter(|_| fraction.len() <= DECIMALS)
}

/// Milliseconds in the largest unit that they are a whole number of, as `90s` or `5m`.
pub fn duration(length: u64) -> String {
    let (unit, size) = UNITS.into_iter().find(|(_, size)| length.is_multiple_of(*size)).unwrap_or(("ms", 1));
    format!("{}{unit}", length / size)
}

pub(crate) fn parse_duration(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let (_, size) = UNITS.into_iter().find(|(known, _)| *known == unit)?;
    number.replace('_', "").parse::<u64>().ok()?.checked_mul(size)
}
