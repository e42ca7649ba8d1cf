package maintenance

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tablename"
)

// table is what a flush or a compaction knows of a table, all from one state of the catalog.
type table struct {
	catalog.Table
	columns       catalog.ColumnHistory
	partitionings []catalog.Partitioning
	sortOrder     []catalog.SortKey
	mappings      map[int64]catalog.NameMapping
	history       history
	hiveFolders   bool
	target        datafile.Target
	// direct means that neither its options nor a sort order need DuckDB to write its files.
	direct bool
}

// input is a data file with its deletes.
type input struct {
	catalog.DataFile
	deletes []catalog.DeleteFile
	marks   int64 // inlined
}

// deleted is how many of the file's rows are deleted now.
func (f input) deleted() int64 {
	n := f.marks
	for _, d := range f.deletes {
		if !d.End.Valid {
			n += d.Rows
		}
	}
	return min(n, f.Rows)
}

// revived reports whether deleted rows have come back, which one delete file cannot express.
func (f input) revived() bool {
	return len(f.deletes) > 0 && !slices.ContainsFunc(f.deletes, func(d catalog.DeleteFile) bool { return !d.End.Valid || d.End == f.End })
}

const reasonRevived = "had deletes that were taken back"

// chooseTables returns the tables that the options select.
func chooseTables(ctx context.Context, tx *catalog.Tx, options Options) ([]catalog.Table, error) {
	all, err := tx.Tables().At(ctx, catalog.Present)
	if err != nil {
		return nil, err
	}
	named, matched := map[int64]bool{}, map[int64]bool{}
	for _, pattern := range options.Tables {
		found, err := tablename.Named(all, pattern)
		if err == nil {
			named[found[0].ID] = true
			continue
		}
		if !strings.ContainsAny(pattern, "*?") {
			return nil, err
		}
		if found, err = matchTables(all, pattern); err != nil {
			return nil, err
		}
		for _, t := range found {
			matched[t.ID] = true
		}
	}
	return slices.DeleteFunc(all, func(t catalog.Table) bool {
		automatic, set := tx.Settings().TableOption("auto_compact", t)
		wanted := (len(options.Tables) == 0 || matched[t.ID]) && (!set || automatic == "true")
		return !named[t.ID] && !wanted || !options.inShard(t.ID)
	}), nil
}

// matchTables takes a glob over table or schema.table. Without a schema it matches in all.
func matchTables(all []catalog.Table, pattern string) ([]catalog.Table, error) {
	schema, name, err := tablename.Split(pattern)
	if err != nil {
		return nil, err
	}
	glob := func(text string) *regexp.Regexp {
		quoted := regexp.QuoteMeta(strings.ToValidUTF8(engine.FoldName(text), "?"))
		return regexp.MustCompile("(?s)^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(quoted) + "$")
	}
	schemas, names := glob(schema), glob(name)
	found := slices.DeleteFunc(slices.Clone(all), func(t catalog.Table) bool {
		return !names.MatchString(engine.FoldName(t.Name)) || schema != "" && !schemas.MatchString(engine.FoldName(t.Schema))
	})
	if len(found) == 0 {
		return nil, problem.New("no table matches %s", pattern).Hint("`lakectl tables` lists them").Kind(problem.ErrNotFound)
	}
	return found, nil
}

func tableIDs(tables []catalog.Table) []int64 {
	ids := make([]int64, len(tables))
	for i, t := range tables {
		ids[i] = t.ID
	}
	return ids
}

// readInputs returns, by table, the data files that meet a condition on the alias f.
func readInputs(ctx context.Context, tx *catalog.Tx, condition string, marks map[int64]int64) (map[int64][]input, error) {
	files, err := tx.DataFiles(ctx, condition)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	deleteFiles, err := tx.DeleteFiles(ctx, "f.data_file_id IN (SELECT data_file_id FROM ducklake_data_file f WHERE "+condition+")")
	if err != nil {
		return nil, err
	}
	deletes := map[int64][]catalog.DeleteFile{}
	for _, d := range deleteFiles {
		deletes[d.DataFileID] = append(deletes[d.DataFileID], d)
	}
	inputs := map[int64][]input{}
	for _, file := range files {
		inputs[file.TableID] = append(inputs[file.TableID], input{DataFile: file, deletes: deletes[file.ID], marks: marks[file.ID]})
	}
	return inputs, nil
}

// describeTables reads all that writing files takes, for the tables that may have work. It gives their inputs their checksums.
func describeTables(ctx context.Context, tx *catalog.Tx, chosen []catalog.Table, inputs map[int64][]input) ([]*table, error) {
	if len(chosen) == 0 {
		return nil, nil
	}
	ids := tableIDs(chosen)
	columns, err := tx.Tables().Columns(ctx, ids...)
	if err != nil {
		return nil, err
	}
	partitionings, err := tx.Tables().Partitionings(ctx, ids...)
	if err != nil {
		return nil, err
	}
	sortOrders, err := tx.Tables().SortOrders(ctx, catalog.Present, ids...)
	if err != nil {
		return nil, err
	}
	used := map[int64]bool{}
	for _, files := range inputs {
		for _, file := range files {
			if file.MappingID.Valid {
				used[file.MappingID.V] = true
			}
		}
	}
	if err := addChecksums(ctx, tx, chosen, inputs); err != nil {
		return nil, err
	}
	mappings, err := tx.Files().NameMappings(ctx, slices.Collect(maps.Keys(used)))
	if err != nil {
		return nil, err
	}
	h, err := readHistory(ctx, tx)
	tables := make([]*table, len(chosen))
	for i, t := range chosen {
		tables[i] = &table{Table: t, columns: columns[t.ID], partitionings: partitionings[t.ID], sortOrder: sortOrders[t.ID], mappings: mappings, history: h}
		tables[i].target = datafile.TargetOf(tx.Settings(), t)
		tables[i].direct = tables[i].target.Direct() && len(sortOrders[t.ID]) == 0
		// Folder names would give away the values of an encrypted lake.
		hive, set := tx.Settings().TableOption("hive_file_pattern", t)
		tables[i].hiveFolders = hive == "true" || !set && !tx.Settings().Encrypted
	}
	return tables, err
}

func addChecksums(ctx context.Context, tx *catalog.Tx, chosen []catalog.Table, inputs map[int64][]input) error {
	var files []*catalog.File
	var ids []int64
	for _, t := range chosen {
		for i := range inputs[t.ID] {
			file := &inputs[t.ID][i]
			files = append(files, &file.File)
			for j := range file.deletes {
				files = append(files, &file.deletes[j].File)
			}
		}
	}
	for _, file := range files {
		ids = append(ids, file.ID)
	}
	recorded, err := tx.Checksums().Read(ctx, ids)
	for _, file := range files {
		file.Checksum = recorded.Of(*file)
	}
	return err
}

func dataFiles(inputs []input) []catalog.DataFile {
	files := make([]catalog.DataFile, len(inputs))
	for i, file := range inputs {
		files[i] = file.DataFile
	}
	return files
}
