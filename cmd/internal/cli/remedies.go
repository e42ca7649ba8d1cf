package cli

import "github.com/lakectl/lakectl/internal/remedy"

// FlagNames has the command line's words for what the library's messages advise.
var FlagNames = map[remedy.Name]string{
	remedy.Catalog:           "--catalog",
	remedy.Create:            "`lakectl init`",
	remedy.Exec:              "`lakectl exec`",
	remedy.MetadataSchema:    "--metadata-schema",
	remedy.DataPath:          "--data-path",
	remedy.TempDir:           "--temp-dir",
	remedy.MemoryLimit:       "--memory-limit",
	remedy.Threads:           "--threads",
	remedy.Wait:              "--wait",
	remedy.SingleTransaction: "--single-transaction",
	remedy.Message:           "-m",
	remedy.ScopeTable:        "--table",
	remedy.Scope:             "--table and --schema",
	remedy.LaterSnapshots:    "`lakectl snapshots --since ID`",

	remedy.Tables:                   "--table",
	remedy.Retain:                   "--retain",
	remedy.Snapshots:                "lakectl expire --snapshot",
	remedy.ReleaseExport:            "`lakectl export iceberg --release`",
	remedy.AllowRecent:              "--allow-recent",
	remedy.AllowManyOrphans:         "--allow-many-orphans",
	remedy.AllowManyRows:            "--allow-many-rows",
	remedy.Key:                      "--key",
	remedy.DeleteExternal:           "--delete-external",
	remedy.TakeOver:                 "`lakectl cleanup --take-over`",
	remedy.DeleteOrphans:            "`lakectl cleanup --orphans`",
	remedy.PreviewManyOrphans:       "`lakectl cleanup --orphans --allow-many-orphans --dry-run`",
	remedy.CheckpointWithoutCommits: "`checkpoint --skip flush --skip compact`",
	remedy.NoAutoCompact:            "`lakectl options set auto_compact false --table TABLE`",
	remedy.Force:                    "--force",
	remedy.DryRun:                   "--dry-run",

	remedy.As:             "--as",
	remedy.Schema:         "--schema",
	remedy.Copy:           "--copy",
	remedy.Finish:         "--finish",
	remedy.FinishImport:   "`lakectl migrate ... --finish`",
	remedy.Resync:         "--resync",
	remedy.CurrentOnly:    "--history current",
	remedy.VerifyNone:     "--verify none",
	remedy.VerifyRows:     "--verify rows",
	remedy.KeepVanished:   "--keep-vanished",
	remedy.IcebergCatalog: "--from",
	remedy.RewritePath:    "--rewrite-path",
	remedy.SigV4:          "--sigv4",
	remedy.Warehouse:      "--warehouse",
	remedy.Property:       "--property",

	remedy.DeepCheck:   "`lakectl check --deep`",
	remedy.DeepRepair:  "`lakectl check --deep --repair`",
	remedy.MoveCatalog: "`lakectl migrate catalog --to LOCATION`",
	remedy.Recover:     "`lakectl recover DEST --to LOCATION`",
	remedy.MoveTo:      "--to",
	remedy.RestoreTo:   "--to",
}

func init() { remedy.Rename(FlagNames) }
