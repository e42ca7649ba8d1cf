package datafile

import (
	"context"
	"errors"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// ReadBack reads a new file as the lake will, and fails with [ErrAltered] unless its rows have the given [Digest]. It returns that scan.
func (f *Files) ReadBack(ctx context.Context, columns []catalog.Column, file catalog.DataFile, digest string) (string, error) {
	scan, err := f.Scan(ctx, Source{Columns: columns, Files: []catalog.DataFile{file}})
	if err != nil {
		return "", err
	}
	var stored string
	err = f.conn.Get(ctx, "SELECT "+Digest(columns)+" FROM "+scan, &stored)
	// A value that Parquet has changed may have left its type's range.
	failed, fromEngine := errors.AsType[*engine.Error](err)
	outOfRange := fromEngine && failed.Type == duckdb.ErrorTypeConversion
	if outOfRange || (err == nil && stored != digest) {
		return "", ErrAltered
	}
	return scan, err
}

// DictionaryMayAlter reports whether DuckDB's dictionaries could alter such rows.
// They take 0.0 and -0.0 for one value, and also 30 days and 1 month.
func DictionaryMayAlter(columns []catalog.Column) bool {
	return len(dictionaryRisks(columns)) > 0
}

// dictionaryRisks returns conditions that a row has a value which a dictionary could alter.
func dictionaryRisks(columns []catalog.Column) []string {
	var risks []string
	for _, column := range columns {
		value := Name(column)
		switch {
		case column.Contains("interval", "variant"):
			risks = append(risks, value+" IS NOT NULL")
		case !column.Contains("float32", "float64"):
		case len(column.Children) > 0:
			risks = append(risks, "regexp_matches("+value+`::VARCHAR, '-0\.0\b')`)
		default:
			risks = append(risks, value+" = 0 AND signbit("+value+")")
		}
	}
	return risks
}

// WriteExact is [Files.Write] for a file that is not read back. It looks beforehand for values that a dictionary would alter.
func (f *Files) WriteExact(ctx context.Context, to Target, content Content) (catalog.DataFile, error) {
	atRisk := dictionaryRisks(content.Columns)
	if len(atRisk) > 0 {
		// An aggregate, since a filter on zero may skip row groups that have one.
		query := "SELECT bool_or(" + strings.Join(atRisk, " OR ") + ") IS TRUE FROM (FROM " + content.From + ")"
		if err := f.conn.Get(ctx, query, &content.NoDictionary); err != nil {
			return catalog.DataFile{}, err
		}
	}
	return f.Write(ctx, to, content)
}

// WriteVerified is [Files.Write] followed by [Files.ReadBack]. content.From has [RowID] and [Inserted] whether
// or not they are stored, and complete says in the file's catalog row what the file itself does not.
// abandoned names the files that it wrote in vain.
func (f *Files) WriteVerified(
	ctx context.Context, to Target, content Content, complete func(*catalog.DataFile),
) (file catalog.DataFile, abandoned []string, err error) {
	var digest string
	if err := f.conn.Get(ctx, "SELECT "+Digest(content.Columns)+" FROM (FROM "+content.From+")", &digest); err != nil {
		return file, nil, err
	}
	for {
		file, err = f.Write(ctx, to, content)
		if err == nil {
			complete(&file)
			_, err = f.ReadBack(ctx, content.Columns, file, digest)
		}
		if err != nil && file.Path != "" {
			abandoned = append(abandoned, file.Path)
		}
		if !errors.Is(err, ErrAltered) || content.NoDictionary || !DictionaryMayAlter(content.Columns) {
			return file, abandoned, err
		}
		content.NoDictionary = true
	}
}
