// Package failpoint names the moments at which tests kill lakectl, or let a rival commit.
// Only a build with the tag failpoints has them; in any other, [Reach] compiles to nothing.
package failpoint

// Name is a moment in lakectl's work.
type Name string

// The failpoints.
const (
	// BeforeFileWrite comes before each data or delete file that lakectl writes itself.
	BeforeFileWrite Name = "before-file-write"
	// FilesWritten comes when a flush, a compaction or an import has written and verified files, and has yet to commit them.
	FilesWritten Name = "files-written"
	// InputsRemoved is within a commit that replaces files, when the old rows are gone and the new ones are not there.
	InputsRemoved Name = "inputs-removed"
	// BeforeCommit is within a commit, when all its rows have been written.
	BeforeCommit Name = "before-commit"
	// ExpiryFilesRemoved is within an expiry's transaction, when its files are gone and its snapshots are not.
	ExpiryFilesRemoved Name = "expiry-files-removed"
	// StepDone comes after each step of a checkpoint.
	StepDone Name = "step-done"
	// QueueRead comes when cleanup's plan has read the queue, and has yet to read which files the catalog names.
	QueueRead Name = "queue-read"
	// FilesDeleted comes when cleanup has deleted files that are still in the queue.
	FilesDeleted Name = "files-deleted"
	// RowsErased comes when an erasure has been committed, and the old files are still there.
	RowsErased Name = "rows-erased"
	// CatalogRewritten comes when a DuckDB catalog has been copied without its free blocks, and the copy has yet to take its place.
	CatalogRewritten Name = "catalog-rewritten"
	// CatalogCopied comes when a move has copied and verified a catalog, and has yet to retire the source.
	CatalogCopied Name = "catalog-copied"
	// BackupRecorded comes when a backup of a series is on record and its files are held, and it has yet to be written.
	BackupRecorded Name = "backup-recorded"
	// BackupsDeleted comes when thinning has deleted backups that are still on record.
	BackupsDeleted Name = "backups-deleted"
)
