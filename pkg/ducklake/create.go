package ducklake

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
)

// CreatedFormat is the version of DuckLake's format that a new lake gets.
func CreatedFormat() string { return catalog.FormatVersion }

// Formats lists the versions of the lakes that can be opened.
func Formats() []string { return catalog.Formats() }

// CreateOptions describe a new lake.
type CreateOptions struct {
	Options
	// DataPath is an empty folder or bucket prefix. For a catalog that is a file it defaults to the file's name plus ".files/".
	DataPath string
	// Encrypted gives each Parquet file a key of its own, kept in the catalog.
	Encrypted bool
	// Retain, if set, becomes the lake's expire_older_than.
	Retain *time.Duration
}

// CreateReport is a new lake.
type CreateReport struct {
	Catalog   string `json:"catalog"`   // without any password
	DataPath  string `json:"data_path"` // absolute
	Format    string `json:"format"`
	Encrypted bool   `json:"encrypted"`
	Retain    string `json:"retain,omitempty"`
}

type createPlan struct {
	CreateReport
	config session.Config
	once   problem.Once
}

// Create makes a new lake, as [PlanCreate] describes, and opens it for writing.
func Create(ctx context.Context, location string, options CreateOptions) (*Lake, error) {
	plan, err := planCreate(ctx, location, options)
	if err != nil {
		return nil, err
	}
	return plan.create(ctx)
}

// PlanCreate checks, and changes nothing. It refuses a location that holds a lake, and a data path
// that holds files or lies inside another lake's. Applying the plan leaves the new lake closed.
func PlanCreate(ctx context.Context, location string, options CreateOptions) (Plan[CreateReport], error) {
	plan, err := planCreate(ctx, location, options)
	if err != nil {
		return nil, err
	}
	return plan, nil
}

func planCreate(ctx context.Context, location string, options CreateOptions) (*createPlan, error) {
	config, err := session.Options(options.Options).Config(location)
	if err != nil {
		return nil, err
	}
	if err := config.Location.CheckCommits(); err != nil {
		return nil, err
	}
	report := CreateReport{Catalog: config.Location.String(), Format: catalog.FormatVersion, Encrypted: options.Encrypted}
	plan := &createPlan{CreateReport: report, config: config}
	if options.Retain != nil {
		if *options.Retain < 0 {
			return nil, problem.Usage("the retention is negative").Hint("give a duration such as 7d")
		}
		plan.Retain = units.FormatDuration(*options.Retain)
	}
	if plan.DataPath, err = newDataPath(config.Location, options.DataPath); err != nil {
		return nil, err
	}
	if err := session.CheckVacant(ctx, config); err != nil {
		return nil, err
	}
	if options.DataPath == "" {
		if err := session.CheckNotLost(ctx, storage.New(), config.Location); err != nil {
			return nil, err
		}
	}
	if err := ownership.CheckVacant(ctx, storage.New(), plan.DataPath); err != nil {
		return nil, err
	}
	return plan, nil
}

// newDataPath is absolute because each client resolves a relative one against its own working directory.
func newDataPath(location catalog.Location, given string) (string, error) {
	if given == "" {
		if location.Home() == "" {
			return "", problem.Usage("a lake whose catalog is on a server needs a data path").
				Hint("add %s with a folder or an s3:// prefix that all its clients can reach", remedy.DataPath)
		}
		given = location.Home() + ".files"
	}
	path, err := storage.Absolute(given)
	return strings.TrimRight(path, "/") + "/", err
}

func (p *createPlan) Preview(context.Context) (*CreateReport, error) { return new(p.CreateReport), nil }

func (p *createPlan) Apply(ctx context.Context) (*CreateReport, error) {
	if err := p.once.Use(); err != nil {
		return new(p.CreateReport), err
	}
	lake, err := p.create(ctx)
	if err != nil {
		return new(p.CreateReport), err
	}
	return new(p.CreateReport), lake.Close()
}

func (p *createPlan) create(ctx context.Context) (*Lake, error) {
	// Writing the marker first finds bad credentials before there is a catalog, and lets only one of two racing runs through.
	release, err := ownership.Reserve(ctx, storage.New(), p.DataPath)
	if err != nil {
		return nil, err
	}
	if err := p.createCatalog(ctx); err != nil {
		release()
		return nil, err
	}
	config := p.config
	config.Writable = true
	s, err := session.Open(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := p.finish(ctx, s); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return &Lake{s.Handle()}, nil
}

func (p *createPlan) createCatalog(ctx context.Context) error {
	if p.config.Location.URL == "" {
		return p.createAt(ctx, p.config.Location)
	}
	return session.Place(ctx, storage.New(), p.config, func(draft catalog.Location) error { return p.createAt(ctx, draft) })
}

func (p *createPlan) createAt(ctx context.Context, location catalog.Location) error {
	e, err := engine.Open(p.config.Engine)
	if err != nil {
		return err
	}
	defer e.Close()
	if !storage.IsLocal(p.DataPath) {
		if err := e.Load(ctx, session.Extension(storage.Scheme(p.DataPath))); err != nil {
			return err
		}
	}
	if location.IsFile() {
		if err := os.MkdirAll(filepath.Dir(location.Path), 0o777); err != nil {
			return problem.New("cannot create the catalog: %v", err).Hint("check the path and its permissions").Because(err)
		}
		// DuckDB takes an empty file, as mktemp leaves one, for a damaged database.
		info, err := os.Lstat(location.Path)
		if err == nil && info.Mode().IsRegular() && info.Size() == 0 {
			_ = os.Remove(location.Path) // if it stays, the attach says why
		}
	}
	return catalog.Create(ctx, e, location, p.DataPath, p.Encrypted)
}

func (p *createPlan) finish(ctx context.Context, s *session.Session) error {
	if p.Retain != "" {
		err := s.Catalog.Write(ctx, func(tx *catalog.Tx) error {
			return tx.Options().Set(ctx, catalog.Option{Key: catalog.RetentionKey, Value: p.Retain})
		})
		if err != nil {
			return err
		}
	}
	if err := ownership.ClaimReserved(ctx, s.Catalog, s.Storage); err != nil {
		return err
	}
	return errors.Join(s.Catalog.Sync(ctx), s.Catalog.Reload(ctx))
}
