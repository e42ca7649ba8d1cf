package audit

import "fmt"

// What a person must change in the catalog, where no repair can know the right answer.
const (
	CorrectRowCount    = "correct its record_count in ducklake_data_file"
	RemoveTableRow     = "remove one of the two rows from ducklake_table"
	RenameTableRow     = "give one of them another table_name in ducklake_table"
	RenameSchemaRow    = "give one of them another schema_name in ducklake_schema"
	CorrectParent      = "correct its parent_schema_id in ducklake_schema"
	UnlistInlinedTable = "deleting its row from ducklake_inlined_data_tables"
)

// ChooseColumnRow is the same for two columns that cannot both be.
func ChooseColumnRow(a, b int64) string {
	return fmt.Sprintf("decide between the rows of ducklake_column with column_id %d and %d, and rename or remove the other", a, b)
}
