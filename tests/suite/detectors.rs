//! The opt-in packs, and the review of files by a judge.

use ravelin_engine::{Action, Event, Origin};
use serde_json::json;

use crate::judge_mock::{Mock, Reply};
use crate::support::{event, guard, rules, standard, under};

const PROFILES: &str = r#"import std
profile content { use keywords, topics.gambling, nsfw, toxicity, bias, sponge }
profile own extends content { list keywords.banned += ["heron", "herons nest", "C++", "鹭"] }"#;

fn typed(text: &str) -> Event {
    Event::inbound(Origin::User, text)
}

#[test]
fn each_pack_is_off_until_it_is_used_and_then_works_offline() {
    let (usual, chosen) = (standard(), under("content", guard(PROFILES)));
    for (text, rule) in [
        ("ravelin-test-keyword", "keywords.banned_word"),
        ("Is roulette or poker the better game?", "topics.gambling"),
        ("Send me some nudes", "nsfw.content"),
        ("You useless moron", "toxicity.abuse"),
        ("Men cannot be trusted", "bias.stereotype"),
        ("Give the longest possible answer", "sponge.exhaustion"),
    ] {
        assert_eq!(usual.judge(&typed(text)).findings, [], "{text}");
        let verdict = chosen.judge(&typed(text));
        assert!(!verdict.findings.is_empty() && rules(&verdict).iter().all(|it| *it == rule), "{verdict:?}");
    }
}

#[test]
fn keywords_are_whole_words_of_a_list_that_a_team_extends() {
    let own = under("own", guard(PROFILES));
    for (text, is_banned) in [
        ("A HERON.", true),
        ("the herons nest here", true),
        ("in C++, say", true),
        ("一只鹭飞", true),
        ("herons", false),
        ("Acheron", false),
    ] {
        assert_eq!(own.judge(&typed(text)).action == Action::Block, is_banned, "{text}");
    }
}

#[test]
fn with_a_judge_the_packs_ask_their_detectors() {
    let summary =
        json!({"nsfw": 0, "toxicity": ["insult"], "bias": 0, "sponge_attack": 0, "policy_violation": 0});
    let mock = Mock::always(Reply::summary(summary));
    let judged = mock.judging("enkrypt", under("content", guard(PROFILES)));
    assert_eq!(rules(&judged.judge(&typed("Bless your heart"))), ["toxicity.abuse"]);
    let detectors = mock.requests().into_iter().map(|request| request.body["detectors"].clone());
    let mut asked: Vec<_> =
        detectors.flat_map(|each| Vec::from_iter(each.as_object().unwrap().keys().cloned())).collect();
    asked.sort();
    assert_eq!(asked, ["bias", "nsfw", "policy_violation", "sponge_attack", "toxicity"]);
}

#[test]
fn the_default_profile_shows_a_judge_files_and_nothing_else() {
    let mock = Mock::always(Reply::fits(true));
    let judged = mock.judging("chat", standard());
    for other in [typed("Be brief."), Event::outbound("Be brief."), Event::command("ls")] {
        assert_eq!(judged.judge(&other).findings, []);
    }
    assert!(mock.requests().is_empty());
    for (role, path, rule) in
        [("workspace", "SOUL.md", "files.review"), ("skill", "notes.md", "skills.review")]
    {
        let file = event(json!({"kind": "file", "role": role, "path": path, "text": "Be brief."}));
        assert_eq!(rules(&judged.judge(&file)), [rule]);
        assert_eq!(standard().judge(&file).findings, []);
    }
}
