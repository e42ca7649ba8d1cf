package translate

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// constants are the values, by column id, that all rows of a file have without its storing them: the default of a column that
// was added later, or a value in a folder's name. Iceberg reads such a column from the file's identity partition. nil is NULL.
type constants map[int64]ice.Literal

type constantsKey struct {
	fit *fit
	dir string
}

// takesConstant reports whether a partition can have a column's value.
func (s *Shape) takesConstant(c catalog.Column) bool {
	isFloat := c.Type == "float32" || c.Type == "float64"
	return s.lastingType(c.ID) != nil && (keepsIdentity(c) || isFloat)
}

// findConstants gives files their constants. One whose value Iceberg has no way to spell is an obstacle.
func (r *Reading) findConstants(ctx context.Context, files []*File) error {
	for _, f := range files {
		if f.IsCopied() || len(f.fit.lacking) == 0 {
			continue
		}
		key := constantsKey{fit: f.fit}
		if f.fit.fromPath {
			key.dir = storage.Parent(f.Source.Path)
		}
		if f.shape.constants[key] == nil {
			values, err := r.readConstants(ctx, f)
			if err != nil {
				return problem.During("read the values that "+f.Source.Path+" does not store", err)
			}
			f.shape.constants[key] = values
		}
		f.constants = f.shape.constants[key]
		for _, c := range f.fit.lacking {
			if _, spelled := f.constants[c.ID]; !spelled {
				f.Obstacle, f.constants = Obstacle{Misread, c.Name}, nil
				break
			}
		}
	}
	return nil
}

// readConstants has DuckDB read them, so that they are what a query of the lake gives.
func (r *Reading) readConstants(ctx context.Context, f *File) (constants, error) {
	lacks := func(c catalog.Column) bool {
		return slices.ContainsFunc(f.fit.lacking, func(lacking catalog.Column) bool { return lacking.ID == c.ID })
	}
	columns := slices.DeleteFunc(slices.Clone(f.shape.columns), func(c catalog.Column) bool { return !lacks(c) })
	defaults := each(columns, func(c catalog.Column) string { return datafile.InitialDefault(c) + " AS " + datafile.Name(c) })
	from := "(SELECT " + defaults + ")"
	if f.fit.fromPath {
		files := datafile.New(r.lake.Conn(), r.lake.Storage)
		defer files.Close()
		var err error
		if from, err = r.scan(ctx, files, f); err != nil {
			return nil, err
		}
	}
	texts := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	for i := range texts {
		targets[i] = &texts[i]
	}
	if err := r.lake.Conn().Get(ctx, "SELECT "+each(f.fit.lacking, asBound)+" FROM "+from+" LIMIT 1", targets...); err != nil {
		return nil, err
	}
	values := constants{}
	for i, c := range f.fit.lacking {
		value := literal(texts[i], f.shape.lastingType(c.ID))
		// pyiceberg rounds a partition's double to a float.
		double, isDouble := value.(ice.Float64Literal)
		isRounded := isDouble && float64(float32(double)) != float64(double)
		if (value != nil && !isRounded) || !texts[i].Valid {
			values[c.ID] = value
		}
	}
	return values, nil
}

// asBound is SQL that spells a column's value as a footer's bound is spelled.
func asBound(c catalog.Column) string {
	value := fmt.Sprintf("CAST(%s AS %s)", datafile.Name(c), c.SQLType())
	switch c.Type {
	case "boolean":
		return value + "::INTEGER::VARCHAR"
	case "timestamptz":
		return fmt.Sprintf("if(isinf(%s), 'infinity', make_timestamp(epoch_us(%[1]s))::VARCHAR)", value)
	}
	return value + "::VARCHAR"
}
