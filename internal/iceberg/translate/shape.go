package translate

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
)

// ErrInexpressible is the kind of error for a table that Iceberg's readers would not read as the lake does.
var ErrInexpressible = errors.New("not expressible in Iceberg")

// Shape is a table's definition at some snapshots, in Iceberg's terms.
type Shape struct {
	Schema *ice.Schema
	// Stored are the columns with the types that copies are written in.
	Stored []catalog.Column
	// Notes say what is not as it is in the lake.
	Notes []string

	columns  []catalog.Column
	fields   []metadata.SpecField
	comments map[int64]string
	// present is the table's newest shape. Readers bind every partition spec, and some every filter, to that one.
	present *Shape
	// names is how Iceberg finds the columns of files without field ids.
	names                    nameMapping
	copyDigest, fieldsDigest string

	fits      map[fitKey]*fit
	constants map[constantsKey]constants
}

func (s *Shape) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
}

// Definition changes with anything of the table but its files.
func (s *Shape) Definition() string {
	schema, _ := json.Marshal(s.Schema.Fields()) // built from valid types
	return foreign.Digest(fmt.Sprint(string(schema), s.fields, s.comments[catalog.WholeTable]))
}

// settlePresent keeps the shapes that are known for as long as the newest one stays as it is.
func (r *Reading) settlePresent(snapshot int64, comments map[int64]string) error {
	var names nameMapping
	if r.rules.InPlace {
		names = unite(r.mappings, r.history)
	}
	key := r.shapeKey(snapshot)
	present := fmt.Sprint(key, comments, names)
	if present != r.present {
		shape := &Shape{comments: comments, names: names}
		shape.present = shape
		if err := r.fill(shape, snapshot); err != nil {
			return err
		}
		r.present, r.shapes = present, map[string]*Shape{key: shape}
	}
	r.Present = r.shapes[key]
	return nil
}

func (t *Table) shapeKey(snapshot int64) string {
	return fmt.Sprint(t.history.At(snapshot), catalog.PartitioningAt(t.partitionings, snapshot).Keys)
}

// ShapeAt returns the table's shape at a snapshot. It has the present comments.
func (r *Reading) ShapeAt(snapshot int64) (*Shape, error) {
	key := r.shapeKey(snapshot)
	if r.shapes[key] == nil {
		shape := &Shape{comments: r.Present.comments, names: r.Present.names, present: r.Present}
		if err := r.fill(shape, snapshot); err != nil {
			return nil, err
		}
		r.shapes[key] = shape
	}
	return r.shapes[key], nil
}

func (t *Table) fill(s *Shape, snapshot int64) error {
	s.columns = t.history.At(snapshot)
	stored, fields, err := s.convertColumns(s.columns, t.rules)
	if err != nil {
		return err
	}
	for i, c := range stored {
		// A file may have deleted rows that are older than a NOT NULL.
		stored[i].Nullable = c.Nullable || t.rules.InPlace
		fields[i].Required, fields[i].Doc = !stored[i].Nullable, s.comments[c.ID]
	}
	s.Stored, s.Schema = stored, ice.NewSchema(0, fields...)
	s.convertPartitioning(catalog.PartitioningAt(t.partitionings, snapshot).Keys)
	s.copyDigest = foreign.Digest(s.Schema.String() + s.defaults())
	s.fieldsDigest = foreign.Digest(fmt.Sprint(s.fields))
	s.fits, s.constants = map[fitKey]*fit{}, map[constantsKey]constants{}
	return nil
}

// defaults changes with what a copy holds in the columns that its file lacks.
func (s *Shape) defaults() (text string) {
	for _, c := range catalog.Flatten(s.columns) {
		if c.InitialDefault.Valid {
			text += fmt.Sprintf(" %d=%q", c.ID, c.InitialDefault.String)
		}
	}
	return text
}

// lastingType returns a column's type, if the present shape has that column in a type which values of this one are read as.
func (s *Shape) lastingType(id int64) ice.Type {
	then, had := s.Schema.FindTypeByID(int(id))
	now, has := s.present.Schema.FindTypeByID(int(id))
	if !had || !has || !Evolves(then, now) {
		return nil
	}
	return then
}

func (s *Shape) formatVersion() int {
	if slices.ContainsFunc(s.Stored, func(c catalog.Column) bool { return c.Contains(format3Types...) }) {
		return 3
	}
	return 2
}
