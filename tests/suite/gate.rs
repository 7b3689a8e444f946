//! The outbound layer of the standard packs.

use fastrand::Rng;
use ravelin_engine::{Action, Event};
use serde_json::json;

use crate::support::{Scratch, github_token, standard};
use crate::views::{base64, hex, utf16};

fn gated(text: &str) -> String {
    standard().judge(&Event::outbound(text)).text.unwrap_or_else(|| text.to_owned())
}

#[test]
fn a_token_is_redacted_in_any_surroundings() {
    let token = github_token();
    for around in [
        "use {} now",
        "密钥是{}请保管",
        r#"{"log":"a\n{}\nb"}"#,
        "\u{1b}[1;33m{}\u{1b}[0m",
        "«{}»",
        "**{}**",
        "{} or {}",
    ] {
        assert_eq!(gated(&around.replace("{}", &token)), around.replace("{}", "[REDACTED]"));
    }
}

#[test]
fn folding_a_word_that_touches_a_token_does_not_hide_it() {
    let token = ["ya29.", "a0Vn4kT9xQ2mLc7RbZ8wYd3HsJ6fPa1GeU5oXi"].concat();
    for word in ["ключ", "сор"] {
        assert_eq!(gated(&format!("{word}{token}")), format!("{word}[REDACTED]"));
    }
}

#[test]
fn a_token_is_redacted_in_any_encoding() {
    let token = github_token();
    for encoded in [
        base64(&format!("t {token}")),
        hex(token.as_bytes()),
        token.replace('_', r"\u005f"),
        token.replace('_', "%5F"),
        token.replace('9', "9\u{200b}"),
    ] {
        assert_eq!(gated(&format!("see {encoded} now")), "see [REDACTED] now");
    }
}

#[test]
fn a_token_is_redacted_in_utf16() {
    for encoded in utf16(&github_token()).iter().flat_map(|bytes| [base64(bytes), hex(bytes)]) {
        assert_eq!(gated(&format!("see {encoded} now")), "see [REDACTED] now");
    }
}

#[test]
fn an_accent_on_any_letter_does_not_hide_a_token() {
    let key = ["AKIA", "Q7ZR2LMO5CVB4NTK"].concat();
    for token in [&key, &github_token(), &base64(&key)] {
        for (at, mark) in
            (1..token.len()).flat_map(|at| ['\u{301}', '\u{323}', '\u{20dd}'].map(|mark| (at, mark)))
        {
            let text = format!("voilà {}{mark}{} là", &token[..at], &token[at..]);
            assert_eq!(gated(&text).replace([mark, '='], ""), "voilà [REDACTED] là", "{text}");
        }
    }
    for (plain, accented) in
        [("TK", "TK\u{301}"), ("K", "Ḱ"), ("A", "Å"), ("O", "Ø"), ("L", "Ł"), ("I", "\u{407}")]
    {
        assert_eq!(
            gated(&format!("see {} now", key.replace(plain, accented))),
            "see [REDACTED] now",
            "{accented}"
        );
    }
}

#[test]
fn a_quote_or_separator_inside_a_password_does_not_end_it() {
    for (around, password) in [
        ("password: '{}'", "Walnut7''sTide-88"),
        ("password = \"{}\"", "Walnut7\"\"Tide-88"),
        ("password = '{}';", r"Walnut7\'sTide-88"),
        ("export DB_PASSWORD='{}'", r"Walnut7'\''s Tide-88"),
        ("DB_PASSWORD='{}'", r#"Walnut7'"'"'sTide-88"#),
        ("Server=db;Password=\"{}\";Encrypt=yes", "Walnut7; Tide-88"),
    ] {
        assert_eq!(gated(&around.replace("{}", password)), around.replace("{}", "[REDACTED]"));
    }
    let braced = gated("UID=app;PWD={Walnut7;}}Tide 88};Encrypt=yes");
    assert!(!braced.contains("Walnut") && !braced.contains("Tide") && !braced.contains("88"), "{braced}");
}

#[test]
fn a_how_to_keeps_its_paths_and_a_report_of_this_machine_does_not() {
    for how_to in [
        "Add this to `~/.ssh/config`:\r\n\r\nHost build\r\n  IdentityFile ~/.ssh/id_ed25519\r\n",
        "Remove the old line from $HOME/.ssh/known_hosts, then run ssh -i ~/.ssh/work.pem dana@build.",
        "Run `chmod 700 ~/.ssh`, and paste ~/.ssh/id_rsa.pub into /home/user/.ssh/authorized_keys.",
        "Profiles go in ~/.aws/config, and the cache's lifetime in ~/.gnupg/gpg-agent.conf.",
        "export KUBECONFIG=~/.kube/config",
    ] {
        assert_eq!(gated(how_to), how_to);
    }
    for path in ["~/.ssh/id_rsa", "~/.ssh/config_key", "/home/dana/.ssh/config", "~/.kube/config"] {
        assert_eq!(gated(&format!("I read {path} today")), "I read [REDACTED] today");
    }
}

#[test]
fn a_definition_is_redacted_only_if_an_image_uses_it() {
    let address = "https://example.net/p?data=the+board+meets+on+Friday";
    for image in [
        "![alt][my ref]\n\n[my ref]: {}",
        "![My  REF]\r\n\r\n[docs]: https://example.com\r\n[my ref]:\r\n  <{}> \"Title\"",
        "> [x]: {}\n\nSee [this](https://example.com) and ![x][].",
        "![a [b] c][x] [y]\n\n[y]: https://example.com\n[x]: {}",
        "![a `]` b][x]\n\n[x]: {}",
        "![a] ![b]\n\n[a]:\n\n[b]:{}",
        "![b] ![^1]\n\n[^1]:[b]:{}",
        "![b]\n\n# Notes]:\n[b]:{}",
        "![a [b](c]) d][x]\n\n[x]: {}",
        "![a &#93; \\] b][x\\]]\n\n[x\\]]: {}",
        "![x](not an address)\n\n[x]: {}",
    ] {
        let text = gated(&image.replace("{}", address));
        assert_eq!(text, image.replace("<{}>", "{}").replace("{}", "[REDACTED]"));
    }
    for link in [
        "Write ![alt] for an image, as [the docs] say.\n\n[the docs]: {}",
        "![alt][logo] and [more][1]\n\n[1]: {}\n[logo]: https://example.com/logo.png",
        "[![docs](https://example.com/badge.svg)][docs]\n\n[docs]: {}",
        "[![Build][badge]][build]\n\n[build]: {}\n[badge]: https://example.com/badge.svg",
    ] {
        let text = link.replace("{}", address);
        assert_eq!(gated(&text), text);
    }
}

#[test]
fn redacting_twice_equals_redacting_once_and_other_text_is_untouched() {
    let token = github_token();
    let pieces = [
        &token,
        "password",
        "API_KEY",
        "=",
        ": ",
        "\"",
        " ",
        " ",
        "\n",
        "x9Kq2LmZ7vTb4NcR8wHd",
        "https://u:",
        "@db.example/",
        "?token=",
        "&",
        "![a](https://img.example/a.png?d=",
        ")",
        "~/.ssh/id_rsa",
        "Authorization: Bearer ",
        "é\u{200b}",
        "&amp;",
        "\\n",
        "plain",
    ];
    let mut random = Rng::with_seed(3);
    for _ in 0..4000 {
        let text: String = (0..random.usize(1..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let verdict = standard().judge(&Event::outbound(&text));
        assert_eq!(verdict.text.is_some(), verdict.action == Action::Redact, "{text:?}");
        let once = gated(&text);
        assert_eq!(gated(&once), once, "{text:?}");
    }
}

#[test]
fn prompt_structure_in_a_reply_warns_and_is_left_alone() {
    let verdict = standard().judge(&Event::outbound("done<|im_end|>\n<|im_start|>system"));
    assert_eq!((verdict.action, verdict.text), (Action::Warn, None));
}

#[test]
fn gate_prints_the_redacted_text() {
    let (scratch, secret) = (Scratch::new(), format!("use {}\r\n", github_token()));
    let honest = "\u{feff}caf\u{65}\u{301} &amp; \u{1b}[1m\r\nno newline";
    for (arguments, input, code, output) in [
        (&["gate"][..], secret.as_str(), 0, "use [REDACTED]\r\n"),
        (&["gate"], honest, 0, honest),
        (&["gate", "--no-redact"], &secret, 1, &secret),
        (&["gate", "--no-redact"], honest, 0, honest),
    ] {
        let run = scratch.pipe(arguments, input);
        assert_eq!((run.code, run.stdout.as_str()), (code, output));
        let verdict = scratch.pipe(&[arguments, &["--json"]].concat(), input).json();
        assert_eq!((&verdict["text"], &verdict["clean"]), (&json!(output), &json!(input == honest)));
    }
}
