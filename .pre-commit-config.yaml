# The hooks use the checkout's own tools, which `make lint` installs, so they agree with CI.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types_or: [python, pyi]
      - id: lint
        name: make lint
        entry: make lint
        language: system
        types_or: [python, pyi, cython]
        pass_filenames: false
