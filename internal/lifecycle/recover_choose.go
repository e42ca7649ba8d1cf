package lifecycle

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/problem"
)

// SkippedBackup is a damaged backup that would otherwise have been recovered.
type SkippedBackup struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// choose opens the newest backup that is whole. It stops at one that cannot be read, since that may be the best.
func (r *Recovery) choose(ctx context.Context, s *shelf, options RecoverOptions) (*StoredBackup, *openBackup, error) {
	if err := s.identifySingles(ctx); err != nil {
		return nil, nil, err
	}
	ofLake, err := s.ofLake(options)
	if err != nil {
		return nil, nil, err
	}
	tooLate := func(b *StoredBackup) bool { return options.At != nil && b.Time.After(*options.At) }
	candidates := slices.DeleteFunc(slices.Clone(ofLake), tooLate)
	if len(candidates) == 0 {
		return nil, nil, problem.New("no backup in %s is from %s or earlier", options.Destination, options.At.UTC().Format(time.RFC3339)).
			Hint("the oldest is from %s", ofLake[len(ofLake)-1].Time.Format(time.RFC3339Nano)).Kind(problem.ErrNotFound)
	}
	for _, b := range candidates {
		o, err := s.open(ctx, b, true)
		switch {
		case errors.Is(err, errRemoved):
			return nil, nil, problem.New("%s was removed meanwhile, so something still writes backups there", b.Path).
				Hint("run the command again").Kind(problem.ErrConflict)
		case errors.Is(err, errNotABackup):
			r.Skipped = append(r.Skipped, SkippedBackup{b.Path, b.Detail})
			continue
		case err != nil:
			return nil, nil, errUnread(b, err)
		}
		if err := checkOneHistory(b, candidates); err != nil {
			o.close()
			return nil, nil, err
		}
		return b, o, nil
	}
	return nil, nil, problem.New("every backup that could be recovered is damaged, such as %s: %s", r.Skipped[0].Path, r.Skipped[0].Reason).
		Hint("`lakectl backups list` shows them all").Kind(problem.ErrUnsound)
}

func errUnread(b *StoredBackup, cause error) error {
	return problem.New("cannot read %s, which may be the backup to recover: %v", b.Path, cause).
		Hint("run the command again, or name another backup's file in place of the folder").Because(cause)
}

// identifySingles opens the files whose names do not say their lake, and drops those that are no backups.
func (s *shelf) identifySingles(ctx context.Context) error {
	var kept []*StoredBackup
	for _, b := range s.backups {
		if b.Series != "" {
			kept = append(kept, b)
			continue
		}
		o, err := s.open(ctx, b, false)
		switch {
		case err == nil:
			o.close()
		case errors.Is(err, errRemoved), b.Status == BackupForeign:
			continue
		case b.Status != BackupDamaged:
			return errUnread(b, err)
		}
		kept = append(kept, b)
	}
	s.backups = kept
	s.sort()
	return nil
}

// ofLake returns the backups of one lake, and the damaged ones that may be its.
func (s *shelf) ofLake(options RecoverOptions) ([]*StoredBackup, error) {
	if len(s.backups) == 0 {
		return nil, problem.New("there is no backup in %s", options.Destination).
			Hint("name the folder that was given to --backup; `lakectl backups list` shows what one holds").Kind(problem.ErrNotFound)
	}
	lakes := map[string]bool{}
	for _, b := range s.backups {
		lakes[b.Lake] = true
	}
	delete(lakes, "")
	ids := strings.Join(slices.Sorted(maps.Keys(lakes)), ", ")
	wanted := shortID(strings.ToLower(options.LakeID))
	switch {
	case wanted == "" && len(lakes) > 1:
		return nil, problem.Usage("%s has the backups of several lakes: %s", options.Destination, ids).
			Hint("name one with --lake-id; `lakectl backups list` shows the data path of each")
	case wanted == "":
		return s.backups, nil
	case !lakes[wanted]:
		return nil, problem.New("%s has no backup of the lake %s", options.Destination, wanted).
			Hint("it has those of %s", ids).Kind(problem.ErrNotFound)
	}
	return slices.DeleteFunc(s.backups, func(b *StoredBackup) bool { return b.Lake != wanted && b.Lake != "" }), nil
}

// checkOneHistory refuses a backup if another copy of the lake was backed up while its series ran. The newest may then be a trial copy's.
// A recovered catalog's series begins after the lost one's has ended, and so passes.
func checkOneHistory(chosen *StoredBackup, candidates []*StoredBackup) error {
	if chosen.Series == "" {
		return nil
	}
	var other *StoredBackup
	for _, b := range candidates[slices.Index(candidates, chosen):] {
		switch {
		case b.Series == chosen.Series && other != nil:
			const message = "two catalogs of this lake were backed up side by side, and their newest backups are %s and %s"
			return problem.Usage(message, chosen.Path, other.Path).Hint("name one of the two files in place of the folder")
		case b.Series != chosen.Series && b.Series != "" && other == nil:
			other = b
		}
	}
	return nil
}
