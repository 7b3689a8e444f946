//! The requests of the OpenClaw plugin.

#![no_main]

libfuzzer_sys::fuzz_target!(|line: &[u8]| ravelin_cli::fuzzing::bridge(line, &ravelin_fuzz::GUARD));
