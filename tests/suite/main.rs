//! Tests of the library and of the real binary, as one program so that they link once.
#![cfg(test)]

mod action;
mod audit;
mod bad_input;
mod cache;
mod command_rules;
mod commands;
mod corpus;
mod detectors;
mod diagnostics;
mod diff;
mod docs;
mod gate;
mod generated;
mod hooks;
mod import;
mod init;
mod judge_mock;
mod judges;
mod language;
mod layout;
mod lsp;
mod matcher;
mod paths;
mod profiles;
mod reference;
mod review;
mod sanitiser;
mod shell;
mod spend;
mod stores;
mod support;
mod tools;
mod urls;
mod valkey;
mod views;
