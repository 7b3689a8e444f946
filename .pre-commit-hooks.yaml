- id: ravelin
  name: ravelin
  description: Lints a Ravelin policy, checks its layout and runs its tests
  entry: integrations/pre-commit/check-policy
  language: script
  files: (?i)(\.rvl|\.jsonl|\.snap|(^|/)std\.lock/lock\.json)$
  # A rule file means nothing without the rest of its policy.
  pass_filenames: false
