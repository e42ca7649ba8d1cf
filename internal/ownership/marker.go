package ownership

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

// MarkerName is the file that marks a folder as a lake's data path.
const MarkerName = ".lakectl-lake.json"

const (
	markerVersion = 1
	maxMarkerSize = 1 << 20
)

// Marker says whose data path a folder is.
type Marker struct {
	Version int    `json:"version"`
	LakeID  string `json:"lake_id"`
	// Catalog is the owner's catalog.Identity.
	Catalog string `json:"catalog"`
	// Instance is absent for a catalog that is a file, and in the markers of the first release.
	Instance catalog.Instance `json:"instance,omitzero"`
	// DataPath is where the marker was written, canonically. It differs once the folder has been copied or moved.
	DataPath string `json:"data_path"`
	// Run is the owner's last maintenance run, if it has had one.
	Run string `json:"run,omitempty"`
	// Reservation tells one unfinished creation of a lake from another.
	Reservation string `json:"reservation,omitempty"`
}

// ReadMarker returns a folder's marker, or nil if it has none.
func ReadMarker(ctx context.Context, store *storage.Client, dir string) (*Marker, error) {
	path := storage.Join(dir, MarkerName)
	body, _, err := store.Open(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer body.Close()
	content, err := io.ReadAll(io.LimitReader(body, maxMarkerSize))
	if err != nil {
		return nil, err
	}
	var marker Marker
	if err := json.Unmarshal(content, &marker); err != nil || marker.Version == 0 {
		return nil, problem.New("the marker %s is damaged", path).
			Hint("if no other catalog uses this data path, run %s", remedy.TakeOver).Because(errBadMarker)
	}
	if marker.Version > markerVersion {
		return nil, problem.New("the marker %s was written by a newer lakectl", path).Hint("install a newer lakectl")
	}
	marker.LakeID = catalog.CanonicalID(marker.LakeID)
	return &marker, nil
}

var errBadMarker = errors.New("damaged marker")

// WriteMarker marks a folder, replacing any marker that cond allows.
func WriteMarker(ctx context.Context, store *storage.Client, dir string, marker Marker, cond storage.Condition) error {
	marker.Version = markerVersion
	content, err := json.MarshalIndent(marker, "", "  ")
	if err != nil {
		return err
	}
	_, err = store.Put(ctx, storage.Join(dir, MarkerName), bytes.NewReader(append(content, '\n')), cond)
	return err
}

// CheckVacant refuses a folder as a new lake's data path if it holds any file or lies inside another lake's.
func CheckVacant(ctx context.Context, store *storage.Client, dir string) error {
	if _, err := store.Stat(ctx, storage.Join(dir, MarkerName)); err == nil {
		return errTaken(ctx, store, dir)
	}
	for object, err := range store.List(ctx, dir) {
		if err != nil {
			return err
		}
		refusal := problem.New("the data path %s already holds files, such as %s", dir, object.Path)
		if datafile.IsLakeName(object.Path) {
			return refusal.Hint(takenHint, remedy.DataPath, remedy.Recover)
		}
		return refusal.Hint("choose an empty folder with %s", remedy.DataPath)
	}
	return CheckOutside(ctx, store, dir)
}

// CheckOutside refuses a folder that lies inside a lake's data path.
func CheckOutside(ctx context.Context, store *storage.Client, dir string) error {
	for above := storage.Parent(storage.Canonical(dir)); above != ""; above = storage.Parent(above) {
		_, err := store.Stat(ctx, storage.Join(above, MarkerName))
		if err == nil {
			return problem.New("the data path %s lies inside %s, which belongs to another lake", dir, above).
				Hint("choose a folder outside it with %s", remedy.DataPath)
		}
		// Credentials are often limited to the lake's own prefix.
		if class := failure.Of(err); class != failure.NotFound && class != failure.Denied {
			return err
		}
	}
	return ctx.Err()
}

// Reserve marks a vacant folder for a lake that is about to be created. The
// returned function removes the marker, should that fail.
func Reserve(ctx context.Context, store *storage.Client, dir string) (undo func(), err error) {
	err = WriteMarker(ctx, store, dir, Marker{Reservation: uuid.NewString()}, storage.Condition{IfAbsent: true})
	if errors.Is(err, storage.ErrConditionFailed) {
		return nil, errTaken(ctx, store, dir)
	}
	return func() { store.Delete(context.WithoutCancel(ctx), []string{storage.Join(dir, MarkerName)}) }, err
}

const takenHint = "choose an empty folder with %s; or, if the catalog of these files is lost, run %s"

func errTaken(ctx context.Context, store *storage.Client, dir string) error {
	if marker, err := ReadMarker(ctx, store, dir); err == nil && marker != nil && marker.LakeID == "" {
		return problem.New("the data path %s belongs to another lake, whose creation has not finished", dir).
			Hint("if that has failed, delete %s", storage.Join(dir, MarkerName))
	}
	return problem.New("the data path %s belongs to another lake", dir).Hint(takenHint, remedy.DataPath, remedy.Recover)
}
