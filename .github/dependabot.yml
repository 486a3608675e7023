version: 2
updates:
  - package-ecosystem: cargo
    directory: /
    schedule:
      interval: weekly
    groups:
      # These crates must have the same version.
      wasmtime:
        patterns: ["wasmtime*"]
      compatible:
        update-types: [minor, patch]

  # host/benches/peers is omitted: docs/performance.md reports results for its pinned version.
  - package-ecosystem: npm
    directory: /host/tests/clients
    schedule:
      interval: weekly
    groups:
      test-clients:
        patterns: ["*"]

  - package-ecosystem: pip
    directory: /host/tests/clients
    schedule:
      interval: weekly

  - package-ecosystem: github-actions
    directory: /
    schedule:
      interval: weekly
    groups:
      actions:
        patterns: ["*"]
