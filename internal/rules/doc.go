// Package rules has no code. Its tests hold the source against the rules of docs/architecture.md that no compiler or linter keeps.
package rules
