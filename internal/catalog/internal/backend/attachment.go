package backend

// Attachment is how another DuckDB attaches the lake. It holds no secret.
type Attachment struct {
	Extensions []string
	// Target follows "ducklake:".
	Target   string
	Options  [][2]string
	ReadOnly bool
	// OneWriter means that a commit fails, and is not tried again, if any other was made since its transaction began.
	OneWriter bool
	Remarks   []string
	// TokenSecret, if set, is the type of a secret that is needed, with Target as its scope and the token in TokenVariable.
	TokenSecret, TokenVariable string
}

// AttachmentOf describes a location.
func AttachmentOf(l Location) Attachment {
	a := Attachment{Extensions: []string{"ducklake"}, Target: l.String(), ReadOnly: l.URL != ""}
	defaultSchema := "main"
	switch l.kind {
	case SQLite:
		a.Extensions = append(a.Extensions, "sqlite")
		a.OneWriter = true
		a.Target = "sqlite:" + Location{kind: DuckDB, URL: l.URL, Path: l.Path}.String()
	case MySQL:
		a.Extensions = append(a.Extensions, "mysql")
		a.ReadOnly = true
		a.Remarks = append(a.Remarks, "The password comes from MYSQL_PWD.")
	case Quack:
		a.Extensions = append(a.Extensions, "httpfs", "quack")
		a.TokenSecret = "quack"
		a.TokenVariable = QuackTokenVariable
	case MotherDuck:
		a.Extensions = append(a.Extensions, "motherduck")
		a.Target = dialectOf(l).target()
		a.Remarks = append(a.Remarks, "The token comes from motherduck_token.")
	case Postgres:
		a.Extensions = append(a.Extensions, "postgres")
		a.Remarks = append(a.Remarks, "The password comes from PGPASSWORD or ~/.pgpass.")
		defaultSchema = "public"
	}
	if l.Schema != defaultSchema {
		a.Options = append(a.Options, [2]string{"METADATA_SCHEMA", l.Schema})
	}
	return a
}
