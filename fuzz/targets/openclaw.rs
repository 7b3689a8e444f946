//! The requests of the OpenClaw plugin.

#![no_main]

use ravelin_hosts::bridge::answer_without_scans;

libfuzzer_sys::fuzz_target!(|line: &[u8]| answer_without_scans(line, &ravelin_fuzz::GUARD));
