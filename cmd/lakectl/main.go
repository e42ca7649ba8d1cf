// Lakectl creates, fills, audits and maintains DuckLake lakes.
package main

import "github.com/lakectl/lakectl/cmd/internal/cli"

func main() { cli.Main(newRootCommand) }
