package translate

import (
	"database/sql"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/footer"
)

// stored is what is kept of a file's footer. A hundred thousand of them have to fit in little memory.
type stored struct {
	layout     *layout
	rows, size int64
	// packed has the statistics of the layout's fields.
	packed []byte
}

// layout is the fields that many files share. Their statistics say only whether there is a NULL.
type layout struct{ fields []footer.Field }

var holdsNull = &footer.Stats{Nulls: catalog.Some(1)}

func (t *Table) condense(meta *footer.Footer) *stored {
	fields := slices.Clone(meta.Fields)
	var packed []byte
	for i, f := range fields {
		packed = pack(packed, f.Stats)
		fields[i].Type, fields[i].Stats = narrowed(f, meta.Rows), nil
		if !t.rules.InPlace && f.Stats != nil && f.Stats.Nulls.Valid && f.Stats.Nulls.V > 0 {
			fields[i].Stats = holdsNull
		}
	}
	key := string(describe(nil, fields))
	if t.layouts[key] == nil {
		t.layouts[key] = &layout{fields}
	}
	return &stored{layout: t.layouts[key], rows: meta.Rows, size: meta.Size, packed: slices.Clone(packed)}
}

func describe(text []byte, fields []footer.Field) []byte {
	for _, f := range fields {
		text = fmt.Appendf(text, "%q %d %t %s %d %t %t(", f.Name, f.ID.V, f.ID.Valid, f.Type, int64(f.Unit), f.Irregular, f.Stats != nil)
		text = append(describe(text, f.Children), ')')
	}
	return text
}

// absent stands for a missing size, count or length.
const absent = -1

func pack(packed []byte, stats *footer.Stats) []byte {
	if stats == nil {
		return binary.AppendVarint(packed, absent)
	}
	packed = binary.AppendVarint(packed, max(stats.Size, 0))
	if stats.Nulls.Valid {
		packed = binary.AppendVarint(packed, stats.Nulls.V)
	} else {
		packed = binary.AppendVarint(packed, absent)
	}
	for _, bound := range []sql.NullString{stats.Min, stats.Max} {
		if bound.Valid {
			packed = append(binary.AppendVarint(packed, int64(len(bound.String))), bound.String...)
		} else {
			packed = binary.AppendVarint(packed, absent)
		}
	}
	return packed
}

// stats has those of each of the layout's fields, or nil.
func (s *stored) stats() []*footer.Stats {
	rest := s.packed
	number := func() catalog.Optional {
		n, length := binary.Varint(rest)
		rest = rest[length:]
		return catalog.Optional{V: max(n, 0), Valid: n != absent}
	}
	bound := func() sql.NullString {
		length := number()
		text := string(rest[:length.V])
		rest = rest[length.V:]
		return sql.NullString{String: text, Valid: length.Valid}
	}
	all := make([]*footer.Stats, len(s.layout.fields))
	for i := range all {
		if size := number(); size.Valid {
			all[i] = &footer.Stats{Size: size.V, Nulls: number(), Min: bound(), Max: bound()}
		}
	}
	return all
}
