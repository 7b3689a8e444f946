//! Generates the GitHub Action's steps from those of the workflow that `ravelin init` writes.

use regex::Regex;

use crate::generated::{assert_current, read};

const ACTION: &str = "integrations/github-action/action.yml";
const STEP: &str = "      - name: ";

#[test]
fn the_action_has_the_steps_of_the_workflow() {
    let (workflow, action) = (read("cli/templates/workflow.yml"), read(ACTION));
    let (head, _) = action.split_once("\nruns:\n").unwrap();
    // The checkout has no name, and so stays with the job.
    let (job, steps) = workflow.split_once(STEP).unwrap();
    let setting = Regex::new(r"(?m)^      ([A-Z_]+):").unwrap();
    let settings: Vec<_> = setting.captures_iter(job).map(|found| found.extract::<1>().1[0]).collect();
    let steps: String = steps.split(STEP).map(|step| with_inputs(step, &settings)).collect();
    let steps: String = steps.lines().map(|line| format!("{}\n", line.get(2..).unwrap_or(""))).collect();
    assert_current(ACTION, &format!("{head}\nruns:\n  using: composite\n  steps:\n{steps}"));
}

/// An Action has no `env` of its own, so each step takes the job's settings that it reads from the inputs.
fn with_inputs(step: &str, settings: &[&str]) -> String {
    let (keys, script) = step.split_once("        run: ").unwrap();
    let inputs: String = settings
        .iter()
        .filter(|name| script.contains(&format!("${name}")))
        .map(|name| {
            format!("          {name}: ${{{{ inputs.{} }}}}\n", name.to_lowercase().replace('_', "-"))
        })
        .collect();
    let env = if keys.contains(" env:\n") { "" } else { "        env:\n" };
    format!("{STEP}{keys}{env}{inputs}        run: {script}")
}
