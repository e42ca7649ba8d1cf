package catalog

// Attachment is how another DuckDB attaches the lake. It holds no secret.
type Attachment struct {
	Extensions []string
	// Target follows "ducklake:".
	Target   string
	Options  [][2]string
	ReadOnly bool
	Remarks  []string
}

// Attachment describes this lake.
func (c *Catalog) Attachment() Attachment {
	l := c.Location
	a := Attachment{Extensions: []string{"ducklake"}, Target: l.String(), ReadOnly: l.URL != "" || c.Settings.Retired() != ""}
	switch l.Kind {
	case SQLite:
		a.Extensions, a.Target = append(a.Extensions, "sqlite"), "sqlite:"+Location{Kind: DuckDB, URL: l.URL, Path: l.Path}.String()
	case MySQL:
		a.Extensions, a.ReadOnly = append(a.Extensions, "mysql"), true
		a.Remarks = append(a.Remarks, "The password comes from MYSQL_PWD.")
	case Quack:
		a.Extensions = append(a.Extensions, "httpfs", "quack")
	case MotherDuck:
		a.Extensions, a.Target = append(a.Extensions, "motherduck"), c.backend.target()
		a.Remarks = append(a.Remarks, "The token comes from motherduck_token.")
	case Postgres:
		a.Extensions = append(a.Extensions, "postgres")
		a.Remarks = append(a.Remarks, "The password comes from PGPASSWORD or ~/.pgpass.")
	}
	if l.URL != "" && !l.OnWeb() && c.Settings.Retired() == "" {
		a.Remarks = append(a.Remarks, "A catalog in a bucket is written only by lakectl. Attach it again after each change.")
	}
	if l.Schema != "main" && (l.Kind != Postgres || l.Schema != "public") || l.Kind == Postgres && l.Schema == "main" {
		a.Options = append(a.Options, [2]string{"METADATA_SCHEMA", l.Schema})
	}
	if c.Settings.Retired() == Published {
		a.Options = append(a.Options, [2]string{"DATA_PATH", c.Settings.DataPath}, [2]string{"OVERRIDE_DATA_PATH", "true"})
	}
	return a
}
