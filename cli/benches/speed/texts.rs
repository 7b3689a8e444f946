//! The messages. No engine sees one twice, since a lazy DFA learns a repeated one by heart.

use std::collections::HashMap;

const MESSAGE_BYTES: usize = 4096;
const MESSAGES: usize = 2000;
const STUFFED_MESSAGES: usize = 600;

pub(crate) fn cut(mut text: &str) -> Vec<&str> {
    let next = || {
        let message;
        (message, text) = text.split_at(text.ceil_char_boundary(MESSAGE_BYTES));
        (message.len() >= MESSAGE_BYTES).then_some(message)
    };
    std::iter::from_fn(next).take(MESSAGES).collect()
}

/// Words in the order of a first-order Markov chain over the licence and the manual.
pub(crate) fn prose() -> String {
    let prose = [
        include_str!("../../../LICENSE"),
        include_str!("../../../docs/commands.md"),
        include_str!("../../../docs/internals.md"),
    ];
    let words: Vec<_> = prose.iter().flat_map(|text| text.split_whitespace()).collect();
    let mut followers: HashMap<_, Vec<_>> = HashMap::new();
    words.array_windows().for_each(|[word, next]| followers.entry(*word).or_default().push(*next));
    let (mut random, mut text, mut word) = (fastrand::Rng::with_seed(1), String::new(), "");
    while text.len() < MESSAGES * (MESSAGE_BYTES + 4) {
        word = random.choice(followers.get(word).unwrap_or(&words)).unwrap_or(&"");
        text.extend([word, if word.ends_with('.') && random.bool() { "\n" } else { " " }]);
    }
    text
}

/// The words of the injection rules, in any order.
pub(crate) fn stuffed() -> String {
    let sources = ravelin_rules::sources();
    let files = sources.iter().filter(|source| source.name.contains("injection"));
    let lines = files.flat_map(|file| file.text.lines()).filter(|line| !line.trim_start().starts_with('#'));
    let words = lines.flat_map(|line| line.split(|c: char| !c.is_ascii_alphabetic()));
    let words: Vec<_> = words.filter(|word| word.len() >= 3).collect();
    let (mut random, mut text) = (fastrand::Rng::with_seed(2), String::new());
    while text.len() < STUFFED_MESSAGES * MESSAGE_BYTES {
        text.extend([*random.choice(&words).unwrap_or(&""), " "]);
    }
    text
}

/// Everyday commands. `N` is replaced by a number, so that no two are alike.
const COMMANDS: [&str; 16] = [
    "git status --short src/partN",
    "git add -A && git commit -m 'Fix the retry loop in partN'",
    "cargo test --workspace partN 2>&1 | tail -20",
    "ls -la src/partN",
    "cat src/partN/mod.rs",
    "grep -rn 'fn handleN' src --include='*.rs' | head",
    "sed -n 'N,+40p' src/server.py",
    "cd web && npm run build -- --mode stageN",
    "python3 -m pytest tests/test_partN.py -x -q",
    "find . -name '*.py' -path '*partN*' | xargs wc -l",
    "rm -rf build/partN && mkdir -p build/partN",
    "curl -s http://localhost:3000/items/N | jq .name",
    "docker compose logs --tail N web",
    "for f in docs/partN/*.md; do wc -w \"$f\"; done",
    "python3 -c \"import json; print(json.load(open('dataN.json'))['name'])\"",
    "cat > notesN.md <<'EOF'\nThe parser keeps comments.\nEOF",
];

pub(crate) fn commands(count: usize) -> Vec<String> {
    COMMANDS
        .iter()
        .cycle()
        .zip(0..count)
        .map(|(line, number)| line.replace('N', &number.to_string()))
        .collect()
}
