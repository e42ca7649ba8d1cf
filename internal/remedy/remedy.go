// Package remedy names what a message tells its reader to set or run. The library
// says so in the words of the Go API, and the command has its flags put in their place.
package remedy

import "cmp"

// Name is a remedy as the Go API has it. Pass it to a message as an argument.
type Name string

// What opens, creates and queries a lake.
const (
	Catalog           Name = "its location"
	Create            Name = "Create"
	Exec              Name = "Lake.Exec, on a lake opened with Options.Writable,"
	MetadataSchema    Name = "Options.MetadataSchema"
	DataPath          Name = "CreateOptions.DataPath"
	TempDir           Name = "Options.TempDir"
	MemoryLimit       Name = "Options.MemoryLimit"
	Threads           Name = "Options.Threads"
	Wait              Name = "Options.Wait"
	SingleTransaction Name = "ExecOptions.SingleTransaction"
	Message           Name = "ExecOptions.Message"
	Scope             Name = "the scope"
	ScopeTable        Name = "Scope.Table"
	LaterSnapshots    Name = "Lake.Snapshots with SnapshotFilter.After"
)

// Maintenance.
const (
	Tables                   Name = "Options.Tables"
	Retain                   Name = "Options.Retain"
	Snapshots                Name = "Options.Snapshots set to"
	AllowRecent              Name = "Options.AllowRecent"
	AllowManyOrphans         Name = "Options.AllowManyOrphans"
	AllowManyRows            Name = "ErasureOptions.AllowManyRows"
	Key                      Name = "ErasureOptions.Key"
	DeleteExternal           Name = "Options.DeleteExternal"
	TakeOver                 Name = "a cleanup with Options.TakeOver"
	DeleteOrphans            Name = "a cleanup with Options.Orphans"
	PreviewManyOrphans       Name = "the preview of a cleanup with Options.Orphans and Options.AllowManyOrphans"
	CheckpointWithoutCommits Name = "a checkpoint with Flush and Compact in Options.Skip"
	NoAutoCompact            Name = "its option auto_compact"
	Force                    Name = "UnlockOptions.Force"
	DryRun                   Name = "a preview"
)

// Imports.
const (
	As             Name = "Options.As"
	Schema         Name = "Options.Schema"
	Copy           Name = "Options.Copy"
	Finish         Name = "Options.Finish"
	FinishImport   Name = "an import with Options.Finish"
	Resync         Name = "Options.Resync"
	CurrentOnly    Name = "an Options.History of 1"
	VerifyNone     Name = "VerifyNone"
	VerifyRows     Name = "VerifyRows"
	KeepVanished   Name = "Parquet.KeepVanished"
	IcebergCatalog Name = "Iceberg.Catalog"
	RewritePath    Name = "an Iceberg.Rewrites of"
	SigV4          Name = "the property rest.sigv4-enabled"
	Warehouse      Name = "the property warehouse"
	Property       Name = "the property"
)

// Commands that the Go API does not have.
const (
	DeepCheck     Name = "a deep `lakectl check`"
	DeepRepair    Name = "A deep check with repair"
	MoveCatalog   Name = "`lakectl migrate catalog`"
	Recover       Name = "`lakectl recover` on its backups"
	ReleaseExport Name = "a release of `lakectl export iceberg`"
	MoveTo        Name = "to the location"
	RestoreTo     Name = "to snapshot"
)

var renamed map[Name]string

// Rename gives remedies other words in all later messages. A program calls it once, at its start.
func Rename(names map[Name]string) { renamed = names }

func (n Name) String() string { return cmp.Or(renamed[n], string(n)) }
