package lifecycle

import (
	_ "embed"
	"fmt"
	"strconv"

	"github.com/lakectl/lakectl/internal/session"
)

//go:embed python/lakectl_sqlmesh.py
var sqlMeshSource string

const sqlMeshConfig = `# config.yaml, for SQLMesh
# For commits with an author and a message, and beside other writers, use: lakectl connect sqlmesh-python > config.py
%sgateways:
  lake:
    connection:
      type: duckdb
%s      catalogs:
        lake:
          type: ducklake
          path: %q
          read_only: %t
%s    state_connection:
      type: duckdb
      database: sqlmesh_state.duckdb
default_gateway: lake
model_defaults:
  dialect: duckdb
`

func forSQLMesh(r session.Recipe) string {
	return fmt.Sprintf(sqlMeshConfig, prefixed("# ", r.Remarks), yamlSecrets(r), r.Target, r.ReadOnly, yamlOptions(r, "          "))
}

const sqlMeshSettings = `

%sdef connect() -> Any:
%s    return con


# Any other setting of SQLMesh's Config may be added to this call.
config = configure(connect, author=%s, one_writer=%s)
`

func forSQLMeshPython(r session.Recipe, author string) string {
	authorValue, oneWriter := "None", "False"
	if author != "" {
		authorValue = strconv.Quote(author)
	}
	if r.OneWriter {
		oneWriter = "True"
	}
	lines, _ := pythonLines(r) // The module has imported os.
	settings := fmt.Sprintf(sqlMeshSettings, prefixed("# ", r.Remarks), prefixed("    ", lines), authorValue, oneWriter)
	return withCommits(sqlMeshSource) + settings
}
