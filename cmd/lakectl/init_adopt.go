package main

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/config"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// nextStep is a command to run after adopting a lake.
type nextStep struct {
	Reason  string `json:"reason"`
	Command string `json:"command"`
}

// findAdoptable returns the lake at the location. If nothing named that, it may be the only lake in the working directory.
// It fails with [problem.ErrNotFound] if there is none.
func findAdoptable(cmd *cobra.Command, a *app, location string, options ducklake.Options) (*lifecycle.Existing, error) {
	lake, absent := lifecycle.FindExisting(cmd.Context(), location, options)
	named := a.Flags.Catalog != "" || os.Getenv("LAKECTL_CATALOG") != "" || location != config.DefaultCatalog
	if named || !errors.Is(absent, problem.ErrNotFound) {
		return lake, absent
	}
	lakes, err := lifecycle.FindInFolder(cmd.Context(), ".", options)
	switch {
	case err != nil:
		return nil, err
	case len(lakes) == 0:
		return nil, absent
	case len(lakes) == 1:
		return lakes[0], nil
	}
	var names []string
	for _, lake := range lakes {
		names = append(names, portable(lake.Catalog))
	}
	return nil, problem.Usage("this folder has several lakes: %s", strings.Join(names, ", ")).
		Hint("name the one to adopt, or a new one to create, with --catalog")
}

func adoptLake(cmd *cobra.Command, a *app, o initOptions, location string, lake *lifecycle.Existing) error {
	if err := lake.Match(o.create); err != nil {
		return err
	}
	if !o.dryRun {
		if err := writeConfig(a, location, lake.Catalog, o); err != nil {
			return problem.New("cannot write %s: %v", config.FileName, err).Hint("run the command in a folder that you may write to")
		}
	}
	if lake.Misplaced != nil {
		a.console.Warn("%s", strings.TrimSuffix(lake.Misplaced.Error()+"; "+problem.HintOf(lake.Misplaced), "; "))
	}
	result := initResult{CreateReport: &lake.CreateReport, Config: new(config.FileName), Adopted: true, NextSteps: nextSteps(lake)}
	return a.report(cmd, result, nil, func(t *ui.Text) {
		t.Good("%s", tense(o.dryRun, "Would adopt the lake that is there already.", "Adopted the lake, and changed nothing in it."))
		result.writeFields(t)
		t.Heading("Next steps")
		for _, step := range result.NextSteps {
			t.Line("%s", step.Reason)
			t.Command(step.Command)
		}
	})
}

func nextSteps(lake *lifecycle.Existing) []nextStep {
	status := nextStep{"See what the lake holds and needs:", "lakectl status"}
	if lake.Published {
		return []nextStep{status}
	}
	var steps []nextStep
	if lake.Outdated {
		steps = append(steps, nextStep{"Its format is too old for the other commands. Upgrade it, with a backup:", "lakectl upgrade"})
	}
	if lake.IsRelative() {
		folder := "FOLDER"
		if lake.Misplaced == nil {
			folder = engine.ShellWord(lake.FullDataPath())
		}
		const reason = "Its data path is relative, and so works from one folder only. Store it in full:"
		steps = append(steps, nextStep{reason, "lakectl relocate " + folder})
	}
	steps = append(steps, status, nextStep{"Check the catalog against the files:", "lakectl check"})
	if lake.Retain == "" {
		steps = append(steps, nextStep{"It keeps all history. To keep less, say how much:", "lakectl options set expire_older_than 30d"})
	}
	return append(steps, nextStep{"See what maintenance would do:", "lakectl checkpoint --dry-run"})
}
