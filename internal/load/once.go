package load

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/units"
)

// Skipped is a file that the table has already.
type Skipped struct {
	Path string `json:"path"`
	// SameAs is the path under which its bytes were loaded.
	SameAs string `json:"same_as"`
	// SnapshotID is that of the earlier load. It is nil if SameAs is another file of this one.
	SnapshotID *int64 `json:"snapshot_id"`
}

// avoidsRepeats reports whether it matters which files the table has. An upsert or a replace of the same file changes nothing.
func (r Request) avoidsRepeats() bool {
	return r.Once || (!r.Again && r.Mode != Upsert && r.Mode != Replace)
}

// needsAllFiles is true of a load that removes the rows which its files lack, and so cannot skip only some of them.
func (r Request) needsAllFiles() bool { return r.Mode == Replace || r.DeleteMissing }

// fetchNew fetches the files, and returns those that are to be loaded.
func (p *Plan) fetchNew(ctx context.Context, inputs []*input) ([]*input, error) {
	if p.request.Once && !p.request.needsAllFiles() {
		if err := p.recogniseByETag(ctx, inputs); err != nil {
			return nil, err
		}
	}
	if err := eachInput(ctx, inputs, p.fetch); err != nil || !p.request.avoidsRepeats() {
		return inputs, err
	}
	if err := p.takeLeases(ctx, inputs); err != nil {
		return nil, err
	}
	loaded, err := p.loadedFiles(ctx, inputs)
	if err != nil {
		return nil, err
	}
	if len(loaded) == 0 && len(sizesOf(inputs)) == len(inputs) {
		return inputs, nil // None can be a repeat, so the digests can be taken while the rows are read.
	}
	if err := eachInput(ctx, inputs, p.digest); err != nil {
		return nil, err
	}
	fresh, err := p.leaveOutLoaded(inputs, loaded)
	if err != nil {
		return nil, err
	}
	if p.request.needsAllFiles() && (len(fresh) > 0 || !isOneLoad(loaded, inputs)) {
		p.Skipped, fresh = []Skipped{}, inputs
	}
	// One whose load has been undone since it was recognised.
	for _, in := range fresh {
		if in.inPlace == nil && in.Path == in.source {
			in.record.SHA256 = ""
		}
	}
	return fresh, eachInput(ctx, fresh, p.fetch)
}

// sizesOf returns each size once. Files with the same bytes have the same size, which is known sooner.
func sizesOf(inputs []*input) (sizes []int64) {
	for _, in := range inputs {
		sizes = append(sizes, in.record.Size)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// isOneLoad reports whether an earlier load had just these files. One that had more has left rows that this would remove.
func isOneLoad(loaded []state.LoadedFile, inputs []*input) bool {
	wanted, found := map[string]bool{}, map[int64]int{}
	for _, in := range inputs {
		wanted[content(in.record)] = true
	}
	for _, file := range loaded {
		if wanted[content(file.LoadedFile)] && file.Others == len(inputs)-1 {
			found[file.Snapshot()]++
		}
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(found)), func(files int) bool { return files >= len(inputs) })
}

func (p *Plan) errChanged(in *input, earlier state.LoadedFile) error {
	undo := fmt.Sprintf("run `lakectl revert %d` first", earlier.Snapshot())
	if earlier.Others > 0 {
		undo += ", and load again the " + units.Plural(earlier.Others, "other file") + " that this also undoes"
	}
	return problem.New("%s has changed since snapshot %d loaded it into %s", in.Name, earlier.Snapshot(), p.Table).
		Hint("to have the rows of both versions, load it without --once; to have only the new ones, %s; "+
			"if that snapshot has expired, delete its rows and load without --once", undo)
}

func (p *Plan) loadedFiles(ctx context.Context, inputs []*input) ([]state.LoadedFile, error) {
	if p.CreatesTable {
		return nil, nil
	}
	var paths []string
	for _, in := range inputs {
		paths = append(paths, in.record.Path)
	}
	return catalog.Get(ctx, p.session.Catalog, func(tx *catalog.Tx) ([]state.LoadedFile, error) {
		return state.LoadedFiles(ctx, tx, p.target.ID, paths, sizesOf(inputs))
	})
}

// recogniseByETag spares the download of the files in a bucket that are listed as they were when they were loaded.
func (p *Plan) recogniseByETag(ctx context.Context, inputs []*input) error {
	listed := map[string]*input{}
	for _, in := range inputs {
		if inBucket(in.source) && p.listed[in.source].ETag != "" {
			listed[in.record.Path] = in
		}
	}
	if len(listed) == 0 {
		return nil
	}
	loaded, err := p.loadedFiles(ctx, slices.Collect(maps.Values(listed)))
	for _, file := range loaded {
		in := listed[file.Path]
		if in != nil && p.listed[in.source].ETag == file.ETag && p.listed[in.source].Size == file.Size {
			in.record.SHA256, in.record.Size = file.SHA256, file.Size
		}
	}
	return err
}

// A workbook that is loaded without a sheet's name has only one.
func sameSheet(a, b catalog.LoadedFile) bool {
	return a.Sheet == "" || b.Sheet == "" || strings.EqualFold(a.Sheet, b.Sheet)
}

// content is equal for files that give the same rows. Those of Parquet also have the values of their key=value folders.
func content(file catalog.LoadedFile) string {
	parts := []string{file.SHA256}
	for name, value := range foreign.FolderValues(file.Path) {
		if value != nil {
			parts = append(parts, fmt.Sprintf("%q=%q", name, *value))
		}
	}
	return strings.Join(parts, " ")
}

func (p *Plan) leaveOutLoaded(inputs []*input, loaded []state.LoadedFile) (fresh []*input, err error) {
	byContent, byPath := map[string]Skipped{}, map[string]state.LoadedFile{}
	for _, file := range loaded {
		if sameSheet(file.LoadedFile, inputs[0].record) {
			byContent[content(file.LoadedFile)] = Skipped{SameAs: file.Path, SnapshotID: new(file.Snapshot())}
			byPath[file.Path] = file
		}
	}
	var renamed []Skipped
	for _, in := range inputs {
		earlier, isRepeat := byContent[content(in.record)]
		namesake, hasPath := byPath[in.record.Path]
		switch {
		case isRepeat && p.request.Once:
			earlier.Path = in.Name
			p.Skipped = append(p.Skipped, earlier)
			if earlier.SameAs != in.record.Path && !hasPath {
				renamed = append(renamed, earlier)
			}
			continue
		case isRepeat:
			in.repeats = &earlier
		case p.request.Once && hasPath && in.hasOwnPath && !p.request.needsAllFiles():
			return nil, p.errChanged(in, namesake)
		default:
			byContent[content(in.record)] = Skipped{SameAs: in.record.Path}
		}
		fresh = append(fresh, in)
	}
	if len(renamed) > 0 {
		p.note("skipped %s with the same bytes as another, such as %s, which equals %s",
			units.Plural(len(renamed), "file"), renamed[0].Path, renamed[0].SameAs)
	}
	return fresh, nil
}

// refuseRepeats follows the reading of the files, since one without rows does no harm.
func (p *Plan) refuseRepeats() error {
	for i, in := range p.inputs {
		if in.repeats == nil || p.Files[i].Rows == 0 {
			continue
		}
		const hint = "add --once to skip such files, or --again to load their rows a second time"
		if in.repeats.SnapshotID == nil {
			return problem.New("%s has the same bytes as %s", in.Name, in.repeats.SameAs).Hint(hint)
		}
		as := ""
		if in.repeats.SameAs != in.record.Path {
			as = ", as " + in.repeats.SameAs
		}
		return problem.New("%s was already loaded into %s, in snapshot %d%s", in.Name, p.Table, *in.repeats.SnapshotID, as).Hint(hint)
	}
	return nil
}

// record is what the commit says of the load.
func (p *Plan) record() *catalog.Load {
	load := &catalog.Load{Schema: p.target.Schema, Name: p.target.Name, Replaces: p.request.needsAllFiles() && p.request.Where == ""}
	for _, in := range p.inputs {
		load.Files = append(load.Files, in.record)
	}
	return load
}

func (p *Plan) recordWithoutCommit(ctx context.Context) error {
	if len(p.inputs) == 0 {
		return nil
	}
	return p.session.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return state.AddLoad(ctx, tx, p.target.ID, *p.record()) })
}
