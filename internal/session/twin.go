package session

import (
	"context"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/twin"
	"github.com/lakectl/lakectl/internal/datafile"
)

// Twin returns what [Session.AttachLake] has last attached in the lake's place, or nil.
func (s *Session) Twin() *twin.Twin { return s.twin }

func (s *Session) attach(ctx context.Context, mode catalog.LakeMode) (err error) {
	s.twin = nil
	if mode.Writes() || s.Catalog.Settings.Format().ExtensionAttaches() {
		return s.Catalog.AttachLake(ctx, mode)
	}
	if err := os.RemoveAll(s.twinDir()); err != nil {
		return err
	}
	s.twin, err = twin.Attach(ctx, s.Engine, s.Catalog, mode, s.convertVector)
	return err
}

// twinDir holds the files of the latest twin, and goes with the engine.
func (s *Session) twinDir() string { return filepath.Join(s.Engine.TempDir(), "twin") + "/" }

func (s *Session) convertVector(ctx context.Context, vector catalog.DeleteFile, dataPath string) (catalog.DeleteFile, error) {
	const deletes = "temp.main.lakectl_twin_deletes"
	if err := s.conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+deletes+" ("+datafile.DeleteColumns+")"); err != nil {
		return vector, err
	}
	files := datafile.New(s.conn, s.Storage)
	defer files.Close()
	if err := files.ReadDeletes(ctx, deletes, []catalog.DeleteFile{vector}); err != nil {
		return vector, err
	}
	// In an encrypted lake the extension wants a key for every file.
	to := datafile.Target{Dir: s.twinDir(), Encrypted: s.Catalog.Settings.Encrypted}
	return files.WriteDeletes(ctx, to, catalog.DataFile{File: catalog.File{Path: dataPath}}, deletes)
}
