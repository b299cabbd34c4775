version: 2
updates:
  - package-ecosystem: cargo
    directory: /
    schedule: {interval: monthly}
    groups:
      crates: {patterns: ["*"]}
  - package-ecosystem: github-actions
    directory: /
    schedule: {interval: monthly}
