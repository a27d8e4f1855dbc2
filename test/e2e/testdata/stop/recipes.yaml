recipes:
  - container: recipe
    command: [/sidecar, -signal, "%d"]
