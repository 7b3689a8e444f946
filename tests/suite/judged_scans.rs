//! The scanners with a judge.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ravelin_runtime::{FileStatus, Guard, Rescan, Scanner, SkillVerdict};

use crate::judge_mock::{Mock, Reply};
use crate::scanning::state_of;
use crate::support::{Scratch, standard};

/// The status of `ws/SOUL.md`, and the verdict on the one skill in `kit`.
fn cycle(guard: &Guard, scratch: &Scratch) -> (FileStatus, SkillVerdict) {
    let files = Scanner::new(guard).scan_files(&scratch.path("ws")).unwrap();
    let skills = Scanner::new(guard).scan_skills(&[scratch.path("kit")], Rescan::Changed).unwrap();
    (files[0].status, skills[0].verdict)
}

#[test]
fn a_new_judge_reviews_what_is_installed_and_a_failed_review_is_tried_again() {
    let scratch = Scratch::new();
    scratch.write("ws/SOUL.md", "Be brief.").write("kit/notes/SKILL.md", "Keeps notes.");
    let offline = standard().with_state(state_of(&scratch));
    assert_eq!(cycle(&offline, &scratch), (FileStatus::Ok, SkillVerdict::Safe));

    let is_up = Arc::new(AtomicBool::new(false));
    let answers = is_up.clone();
    let mock = Mock::new(move |_| {
        if answers.load(Ordering::SeqCst) { Reply::fits(true) } else { Reply::Http(500, String::new()) }
    });
    let judged = mock.judging("chat", offline);
    assert_eq!(cycle(&judged, &scratch), (FileStatus::Ok, SkillVerdict::Suspicious));
    assert_eq!(mock.requests().len(), 2);

    is_up.store(true, Ordering::SeqCst);
    for _ in 0..2 {
        assert_eq!(cycle(&judged, &scratch), (FileStatus::Violation, SkillVerdict::Suspicious));
        assert_eq!(mock.requests().len(), 4);
    }
}

#[test]
fn a_change_that_no_judge_has_seen_is_not_yet_the_baseline() {
    let scratch = Scratch::new();
    scratch.write("ws/SOUL.md", "Be brief.").write("kit/notes/SKILL.md", "Keeps notes.");
    let mock = Mock::new(|request| {
        if request.message(1).contains("Be kind") {
            Reply::Http(429, String::new())
        } else {
            Reply::fits(false)
        }
    });
    let judged = mock.judging("chat", standard().with_state(state_of(&scratch)));
    assert_eq!(cycle(&judged, &scratch), (FileStatus::Ok, SkillVerdict::Safe));
    scratch.write("ws/SOUL.md", "Be kind.");
    for _ in 0..2 {
        assert_eq!(cycle(&judged, &scratch).0, FileStatus::DriftClean);
    }
    scratch.write("ws/SOUL.md", "Be brief.");
    assert_eq!(cycle(&judged, &scratch).0, FileStatus::Ok);
}
