# The workflows pin each action to a commit, so they get no fix unless the pin is moved.
version: 2
updates:
  - package-ecosystem: github-actions
    directory: /
    schedule:
      interval: monthly
    cooldown:
      default-days: 7
